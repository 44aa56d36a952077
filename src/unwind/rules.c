#include "unwind/rules.h"

#include "unwind/cfi.h"
#include "unwind/go_runtime.h"

#include <errno.h>
#include <gelf.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#define SEGMENTS_MAX 16
#define STUB_SECTIONS_MAX 4
#define STUB_BYTES 16
#define ENTRY_CODE_BYTES 96 /* glibc's loader goes on from _start into _dl_start_user */

struct code_range {
	uint64_t address, size;
	uint64_t file_offset; /* of a segment */
	bool is_lazy;	      /* of stubs: they may push before they jump */
};

struct unwind_rules {
	const struct unwind_arch *arch;
	uint64_t serial;
	struct code_range segments[SEGMENTS_MAX], stubs[STUB_SECTIONS_MAX];
	size_t segment_count, stub_count;
	uint64_t entry, sigreturn; /* addresses, or 0 */
	bool keeps_frame_pointers;
	struct buf go_runtime;
	pthread_mutex_t lock; /* guards the rest */
	struct cfi eh_frame, debug_frame;
};

struct found_sections {
	Elf_Scn *eh_frame, *index, *debug_frame, *text;
};

static void list_segments(struct unwind_rules *rules, Elf *elf)
{
	GElf_Phdr segment;

	for (int i = 0; i < UINT16_MAX && rules->segment_count < SEGMENTS_MAX && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
			rules->segments[rules->segment_count++] = (struct code_range){
				.address = segment.p_vaddr, .size = segment.p_filesz, .file_offset = segment.p_offset
			};
}

static struct found_sections list_sections(struct unwind_rules *rules, Elf *elf)
{
	struct found_sections found = { 0 };
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names) < 0)
		return found;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

		if (!name)
			continue;
		found.eh_frame = strcmp(name, ".eh_frame") == 0 ? section : found.eh_frame;
		found.index = strcmp(name, ".eh_frame_hdr") == 0 ? section : found.index;
		found.debug_frame = strcmp(name, ".debug_frame") == 0 ? section : found.debug_frame;
		found.text = strcmp(name, ".text") == 0 ? section : found.text;
		rules->keeps_frame_pointers |= strcmp(name, ".note.go.buildid") == 0 || strstr(name, ".gopclntab");
		if ((strncmp(name, ".plt", 4) == 0 || strcmp(name, ".iplt") == 0) &&
		    rules->stub_count < STUB_SECTIONS_MAX)
			rules->stubs[rules->stub_count++] = (struct code_range){ .address = header.sh_addr,
										 .size = header.sh_size,
										 .is_lazy = strcmp(name, ".plt") == 0 };
	}
	return found;
}

/* Of size 0 if it is absent, unreadable or too large. With a descriptor, it need not be read yet. */
static struct cfi_source source_of(Elf_Scn *section, int fd)
{
	GElf_Shdr header;
	GElf_Chdr packing;

	if (!gelf_getshdr(section, &header) || header.sh_size > RULES_SECTION_MAX_BYTES || header.sh_type == SHT_NOBITS)
		return (struct cfi_source){ 0 };

	const bool is_compressed = header.sh_flags & SHF_COMPRESSED;
	if (fd >= 0 && !is_compressed)
		return (struct cfi_source){ { NULL, header.sh_size, header.sh_addr }, fd, header.sh_offset };
	if (is_compressed && (!gelf_getchdr(section, &packing) || packing.ch_size > RULES_SECTION_MAX_BYTES ||
			      elf_compress(section, 0, 0) < 0))
		return (struct cfi_source){ 0 };

	const Elf_Data *data = is_compressed ? elf_getdata(section, NULL) : elf_rawdata(section, NULL);
	if (!data || !data->d_buf)
		return (struct cfi_source){ 0 };
	return (struct cfi_source){ .section = { data->d_buf, data->d_size, header.sh_addr } };
}

static uint64_t find_code(struct cfi_section text, uint64_t code)
{
	for (size_t at = 0; at + sizeof(code) <= text.size; at += 4)
		if (load_u64(text.bytes + at) == code)
			return text.address + at;
	return 0;
}

int unwind_rules_create(struct unwind_rules **out, const struct unwind_arch *arch, Elf *elf, int fd, bool is_vdso)
{
	static _Atomic uint64_t last_serial; /* relaxed: it only has to differ */
	GElf_Ehdr header;

	if (!gelf_getehdr(elf, &header) || header.e_machine != arch->elf_machine ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
		return -ENOEXEC;

	struct unwind_rules *rules = calloc(1, sizeof(*rules));
	if (!rules)
		return -ENOMEM;
	rules->arch = arch;
	rules->serial = 1 + atomic_fetch_add_explicit(&last_serial, 1, memory_order_relaxed);
	rules->entry = is_vdso ? 0 : header.e_entry;
	pthread_mutex_init(&rules->lock, NULL);
	list_segments(rules, elf);

	const struct found_sections found = list_sections(rules, elf);
	if (is_vdso && arch->vdso_sigreturn_code) {
		rules->sigreturn = find_code(source_of(found.text, -1).section, arch->vdso_sigreturn_code);
		rules->keeps_frame_pointers = true;
	} else {
		const struct cfi_source index = source_of(found.index, fd);

		cfi_open(&rules->eh_frame, arch, source_of(found.eh_frame, fd), &index);
		cfi_open(&rules->debug_frame, arch, source_of(found.debug_frame, fd), NULL);
		go_runtime_list(&rules->go_runtime, elf, RULES_SECTION_MAX_BYTES);
	}
	if (rules->go_runtime.failed) {
		unwind_rules_destroy(rules);
		return -ENOMEM;
	}
	*out = rules;
	return 0;
}

void unwind_rules_add_debug_file(struct unwind_rules *rules, Elf *elf)
{
	struct unwind_rules unused = { 0 };

	if (!rules->debug_frame.handle)
		cfi_open(&rules->debug_frame, rules->arch, source_of(list_sections(&unused, elf).debug_frame, -1),
			 NULL);
}

void unwind_rules_destroy(struct unwind_rules *rules)
{
	if (!rules)
		return;
	cfi_close(&rules->eh_frame);
	cfi_close(&rules->debug_frame);
	buf_free(&rules->go_runtime);
	pthread_mutex_destroy(&rules->lock);
	free(rules);
}

size_t unwind_rules_bytes(const struct unwind_rules *rules)
{
	return sizeof(*rules) + rules->go_runtime.capacity + rules->eh_frame.memory_bytes +
	       rules->debug_frame.memory_bytes;
}

uint64_t unwind_rules_serial(const struct unwind_rules *rules)
{
	return rules->serial;
}

static struct rule rule_of_stub(const struct unwind_arch *arch, const struct code_range *stubs, uint64_t address)
{
	const uint64_t offset = address - stubs->address;

	if (stubs->is_lazy && (offset < arch->plt_header_bytes || offset % STUB_BYTES >= arch->plt_unchanged_bytes))
		return (struct rule){ .kind = RULE_UNUSABLE };
	return (struct rule){ .kind = RULE_SIMPLE,
			      .cfa_register = arch->sp,
			      .cfa_offset = arch->call_bytes,
			      .saved_count = arch->call_bytes > 0,
			      .saved = { .registers = { arch->return_address }, .words = { -1 } } };
}

static struct rule rule_without_cfi(const struct unwind_rules *rules, uint64_t address)
{
	/* A return address is looked up less one. */
	if (rules->sigreturn && address - (rules->sigreturn - 1) <= sizeof(rules->arch->vdso_sigreturn_code))
		return (struct rule){ .kind = RULE_SIGRETURN };
	for (const struct code_range *stubs = rules->stubs; stubs < rules->stubs + rules->stub_count; stubs++)
		if (address - stubs->address < stubs->size)
			return rule_of_stub(rules->arch, stubs, address);
	if (rules->keeps_frame_pointers)
		return (struct rule){ .kind = RULE_FRAME_POINTER };
	return (struct rule){ .kind = rules->entry && address - rules->entry < ENTRY_CODE_BYTES ? RULE_ENTRY
												: RULE_MISSING };
}

struct rule unwind_rules_find(struct unwind_rules *rules, uint64_t file_offset, uint64_t *bytes)
{
	const struct code_range *segment = rules->segments, *end = segment + rules->segment_count;

	*bytes = 1;
	while (segment < end && file_offset - segment->file_offset >= segment->size)
		segment++;
	if (segment == end)
		return (struct rule){ .kind = RULE_MISSING };

	const uint64_t address = file_offset - segment->file_offset + segment->address;
	const uint8_t go_kind = go_runtime_kind(&rules->go_runtime, address);
	uint64_t rule_end = 0;

	if (go_kind != RULE_MISSING)
		return (struct rule){ .kind = go_kind };
	pthread_mutex_lock(&rules->lock);
	struct rule rule = cfi_find(&rules->eh_frame, rules->arch, address, &rule_end);
	if (rule.kind == RULE_MISSING)
		rule = cfi_find(&rules->debug_frame, rules->arch, address, &rule_end);
	pthread_mutex_unlock(&rules->lock);
	*bytes = max_u64(sub_or_zero(min_u64(rule_end, segment->address + segment->size), address), 1);
	return rule.kind == RULE_MISSING ? rule_without_cfi(rules, address) : rule;
}
