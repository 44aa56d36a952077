#include "unwind/cfi.h"

#include "base/container/arena.h"

#include <dwarf.h>
#include <stdlib.h>
#include <unistd.h>

#define LIBDW_ENTRY_BYTES 80 /* an FDE and its place in a tree */

struct image_start {
	Elf64_Ehdr header;
	Elf64_Shdr sections[4]; /* none, the names, the index, the frames */
	char names[48];
};

/* A rule while it is put together. */
struct draft {
	struct operation operations[RULE_MAX_OPERATIONS];
	size_t count;
	struct rule simple; /* of kind RULE_SIMPLE for as long as that can say all */
	bool failed;
};

/* Of size 0 if it cannot be read. */
static struct cfi_section copy_section(uint8_t *to, struct cfi_source from)
{
	struct cfi_section copy = { to, from.section.size, from.section.address };

	if (from.section.bytes)
		memcpy(to, from.section.bytes, copy.size);
	else if (copy.size && pread(from.fd, to, copy.size, (off_t)from.offset) != (ssize_t)copy.size)
		copy.size = 0;
	return copy;
}

static Elf64_Shdr header_of(const struct cfi *cfi, uint32_t name, struct cfi_section section)
{
	return (Elf64_Shdr){ .sh_name = section.size ? name : 0,
			     .sh_type = SHT_PROGBITS,
			     .sh_addr = section.address,
			     .sh_offset = (uint64_t)(section.bytes - cfi->image),
			     .sh_size = section.size };
}

/* Given the binary itself, libdw would choose among its sections, read from it later, and inflate all its DWARF. */
static void write_headers(struct cfi *cfi, const struct unwind_arch *arch, bool is_eh_frame)
{
	struct image_start start = {
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			    .e_type = ET_DYN,
			    .e_machine = arch->elf_machine,
			    .e_version = EV_CURRENT,
			    .e_shoff = offsetof(struct image_start, sections),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = ARRAY_SIZE(start.sections),
			    .e_shstrndx = 1 },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct image_start, names),
				 .sh_size = sizeof(start.names) },
		.names = "\0.eh_frame_hdr\0.eh_frame\0.debug_frame",
	};

	start.sections[2] = header_of(cfi, 1, cfi->index);
	start.sections[3] = header_of(cfi, is_eh_frame ? 15 : 25, cfi->frames);
	memcpy(cfi->image, &start, sizeof(start));
}

/* Returns the number of entries, or 0 if they are of no use. */
static size_t copy_and_vet(struct cfi *cfi, struct cfi_source frames, const struct cfi_source *index)
{
	const size_t frames_offset = align_up(sizeof(struct image_start) + (index ? index->section.size : 0), 8);

	cfi->image_bytes = frames_offset + frames.section.size;
	cfi->image = arena_reserve(cfi->image_bytes);
	if (!cfi->image)
		return 0;
	arena_touch(cfi->image, cfi->image_bytes);
	cfi->index = copy_section(cfi->image + sizeof(struct image_start), index ? *index : (struct cfi_source){ 0 });
	cfi->frames = copy_section(cfi->image + frames_offset, frames);

	const size_t count = cfi_vet_index(cfi->index, cfi->frames);
	cfi->vetted = count ? calloc(count / 8 + 1, 1) : NULL;
	if (cfi->vetted)
		return count;
	cfi->index.size = 0;
	return cfi_vet_all(cfi->frames, index);
}

bool cfi_open(struct cfi *cfi, const struct unwind_arch *arch, struct cfi_source frames, const struct cfi_source *index)
{
	const size_t count = frames.section.size ? copy_and_vet(cfi, frames, index) : 0;

	if (count) {
		write_headers(cfi, arch, index);
		elf_version(EV_CURRENT);
		cfi->elf = elf_memory((char *)cfi->image, cfi->image_bytes);
	}
	if (cfi->elf && index)
		cfi->handle = dwarf_getcfi_elf(cfi->elf);
	else if (cfi->elf && (cfi->dwarf = dwarf_begin_elf(cfi->elf, DWARF_C_READ, NULL)))
		cfi->handle = dwarf_getcfi(cfi->dwarf);
	cfi->memory_bytes = cfi->image_bytes + count * LIBDW_ENTRY_BYTES;
	if (!cfi->handle)
		cfi_close(cfi);
	return cfi->handle;
}

void cfi_close(struct cfi *cfi)
{
	if (cfi->dwarf)
		dwarf_end(cfi->dwarf);
	else if (cfi->handle)
		dwarf_cfi_end(cfi->handle);
	elf_end(cfi->elf);
	arena_release(cfi->image, cfi->image_bytes);
	free(cfi->vetted);
	*cfi = (struct cfi){ 0 };
}

static void add_expression(struct draft *draft, uint8_t target, const Dwarf_Op *operations, size_t count)
{
	draft->failed |= !count || count > RULE_MAX_OPERATIONS - draft->count;
	for (size_t i = 0; i < count && !draft->failed; i++)
		draft->operations[draft->count++] = (struct operation){
			operations[i].atom, target, i + 1 == count, { operations[i].number, operations[i].number2 }
		};
}

static void add_cfa(struct draft *draft, Dwarf_Frame *frame)
{
	Dwarf_Op *operations = NULL;
	size_t count = 0;

	draft->failed |= dwarf_frame_cfa(frame, &operations, &count) != 0;
	add_expression(draft, RULE_CFA, operations, draft->failed ? 0 : count);
	if (!draft->failed && count == 1 && operations->atom == DW_OP_bregx && operations->number < UNWIND_REGISTERS &&
	    (int64_t)operations->number2 == (int32_t)operations->number2)
		draft->simple = (struct rule){ .kind = RULE_SIMPLE,
					       .cfa_register = (uint8_t)operations->number,
					       .cfa_offset = (int32_t)operations->number2 };
}

/* Returns whether the register is undefined. Such a one is taken as unchanged: libdw says it of rbx by default. */
static bool add_register(struct draft *draft, const struct unwind_arch *arch, Dwarf_Frame *frame, uint8_t number)
{
	Dwarf_Op room[3], *operations = NULL;
	struct rule *simple = &draft->simple;
	size_t count = 0;

	draft->failed |= dwarf_frame_register(frame, number, room, &operations, &count) != 0;
	if (draft->failed || !count)
		return operations;

	const bool is_from_cfa = operations->atom == DW_OP_call_frame_cfa && count <= 2;
	if (number == arch->sp && is_from_cfa && operations[count - 1].atom == DW_OP_stack_value)
		return false;
	add_expression(draft, number, operations, count);

	const int64_t offset = count == 2 ? (int64_t)operations[1].number : 0;
	if (is_from_cfa && (count == 1 || operations[1].atom == DW_OP_plus_uconst) && number != arch->sp &&
	    offset % 8 == 0 && offset / 8 == (int16_t)(offset / 8) && simple->saved_count < RULE_MAX_SAVED) {
		simple->saved.registers[simple->saved_count] = number;
		simple->saved.words[simple->saved_count++] = (int16_t)(offset / 8);
	} else {
		simple->kind = RULE_MISSING;
	}
	return false;
}

static struct rule with_depth(struct rule rule)
{
	bool is_shallow = true;

	for (size_t i = 0; i < rule.saved_count; i++) {
		const int32_t depth = -rule.saved.words[i];

		rule.saved.mask |= 1U << rule.saved.registers[i];
		is_shallow &= depth > 0 && depth <= UINT8_MAX;
		rule.depth_words = depth > rule.depth_words ? (uint8_t)depth : rule.depth_words;
	}
	rule.depth_words = is_shallow ? rule.depth_words : 0;
	return rule;
}

static struct rule rule_of(Dwarf_Frame *frame, const struct unwind_arch *arch, Dwarf_Addr *end)
{
	bool is_signal_frame = false;
	const int return_address = dwarf_frame_info(frame, NULL, end, &is_signal_frame);
	const uint64_t wanted = is_signal_frame ? REGISTER_BIT(arch->pc) - 1 : arch->preserved | REGISTER_BIT(arch->sp);
	struct draft draft;

	draft.count = 0;
	draft.simple = (struct rule){ .kind = RULE_MISSING };
	draft.failed = return_address != arch->return_address;
	add_cfa(&draft, frame);
	if (add_register(&draft, arch, frame, arch->return_address) && !draft.failed)
		return (struct rule){ .kind = RULE_ROOT };
	for (uint8_t number = 0; number < arch->pc; number++)
		if ((wanted & REGISTER_BIT(number)) && number != arch->return_address)
			add_register(&draft, arch, frame, number);
	if (!draft.failed && draft.simple.kind == RULE_SIMPLE && !is_signal_frame)
		return with_depth(draft.simple);

	const size_t bytes = draft.count * sizeof(draft.operations[0]);
	struct general_rule *general = draft.failed ? NULL : malloc(sizeof(*general) + bytes);
	if (!general)
		return (struct rule){ .kind = RULE_UNUSABLE };
	*general = (struct general_rule){ is_signal_frame, draft.count };
	memcpy(general->operations, draft.operations, bytes);
	return (struct rule){ .kind = RULE_GENERAL, .general = general };
}

static bool is_vetted(struct cfi *cfi, uint64_t address)
{
	const size_t number = cfi->vetted ? cfi_index_find(cfi->index, address) : SIZE_MAX;

	if (number == SIZE_MAX)
		return !cfi->vetted;
	if (!(cfi->vetted[number / 8] >> number % 8 & 1) && !cfi_vet_indexed(cfi->index, cfi->frames, number))
		return false;
	cfi->vetted[number / 8] |= (uint8_t)(1U << number % 8);
	return true;
}

struct rule cfi_find(struct cfi *cfi, const struct unwind_arch *arch, uint64_t address, uint64_t *end)
{
	Dwarf_Frame *frame;

	if (!cfi->handle || !is_vetted(cfi, address) || dwarf_cfi_addrframe(cfi->handle, address, &frame) != 0)
		return (struct rule){ .kind = RULE_MISSING };

	const struct rule rule = rule_of(frame, arch, end);
	free(frame); /* NOLINT(clang-analyzer-unix.Malloc): the rule, in its union, takes what rule_of() allocated */
	return rule;
}
