/* Replays the registers and stacks that tests/stacks/capture.c has saved, for both architectures on any host. */
#include "base/system/file.h"
#include "stacks/saved.h"
#include "unwind/unwinder.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <gelf.h>
#include <stdlib.h>
#include <zstd.h>

#define LOAD_ADDRESS 0x400000
#define PAGE_BYTES 4096
#define SAVED_MAX_BYTES (4 * MIB)

/* Each is a call chain, and so is whatever follows one of its spaces. */
static const char *const chains[] = {
	" leaf with_alloca realigned saves_registers run _start",
	" called_back generated calls_generated run _start",
	" in_handler handler restorer raises run _start",
};

struct replay {
	const struct unwind_arch *arch;
	uint8_t *bytes;
	const uint8_t *first, *end; /* of the samples */
	Elf *elf;
	struct unwind_rules *rules, *vdso_rules;
	struct unwinder *unwinder;
	uint64_t restorer; /* where arm64's code stands for the vdso's */
	bool lacks_binary;
	uint64_t version;
	struct buf text;
};

static const char *function_at(struct replay *replay, uint64_t address, uint64_t *start)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(replay->elf, section));) {
		gelf_getshdr(section, &header);
		for (int i = 0; header.sh_type == SHT_SYMTAB && gelf_getsym(elf_getdata(section, NULL), i, &symbol);
		     i++) {
			const char *name = elf_strptr(replay->elf, header.sh_link, symbol.st_name);
			/* A handler returns to its first byte, and so is given by the one before. */
			const bool is_restorer = strcmp(name, "restorer") == 0;

			if (is_restorer && start)
				*start = symbol.st_value;
			if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
			    address + is_restorer - symbol.st_value < symbol.st_size + is_restorer)
				return name;
		}
	}
	return address - SAVED_GENERATED_ADDRESS < PAGE_BYTES ? "generated" : "?";
}

static struct unwind_code find_code(void *context, uint64_t address)
{
	const struct replay *replay = context;
	const uint64_t vdso_start = replay->restorer - 4, vdso_end = replay->restorer + 8,
		       end = LOAD_ADDRESS + 2 * PAGE_BYTES;
	const bool is_vdso = replay->arch == &unwind_arm64 && address >= vdso_start && address < vdso_end;
	const uint64_t from = is_vdso ? vdso_start : address < vdso_end ? LOAD_ADDRESS : vdso_end;
	const uint64_t until = is_vdso		      ? vdso_end
			       : address < vdso_start ? vdso_start
			       : address < vdso_end   ? vdso_end
						      : end;

	if (address - SAVED_GENERATED_ADDRESS < PAGE_BYTES)
		return (struct unwind_code){
			CODE_GENERATED, SAVED_GENERATED_ADDRESS, SAVED_GENERATED_ADDRESS + PAGE_BYTES, 0, NULL, false
		};
	if (address < LOAD_ADDRESS || address >= end)
		return (struct unwind_code){ .kind = CODE_NONE };
	return (struct unwind_code){ CODE_BINARY,
				     from,
				     until,
				     from - LOAD_ADDRESS,
				     replay->lacks_binary ? NULL
				     : is_vdso		  ? replay->vdso_rules
							  : replay->rules,
				     false };
}

static struct replay open_replay(const struct unwind_arch *arch)
{
	struct replay replay = { .arch = arch, .bytes = malloc(SAVED_MAX_BYTES), .version = 1 };
	struct buf packed = { 0 };

	cr_assert_eq(file_read(arch == &unwind_arm64 ? "tests/stacks/arm64.zst" : "tests/stacks/x86_64.zst", &packed),
		     0);

	const size_t size = ZSTD_decompress(replay.bytes, SAVED_MAX_BYTES, packed.data, packed.size);
	cr_assert_not(ZSTD_isError(size));
	buf_free(&packed);
	replay.first = replay.bytes + 8 + load_u64(replay.bytes);
	replay.end = replay.bytes + size;
	elf_version(EV_CURRENT);
	replay.elf = elf_memory((char *)replay.bytes + 8, load_u64(replay.bytes));
	cr_assert_eq(unwind_rules_create(&replay.rules, arch, replay.elf, -1, false), 0);
	cr_assert_eq(unwind_rules_create(&replay.vdso_rules, arch, replay.elf, -1, true), 0);
	cr_assert_eq(unwinder_create(&replay.unwinder), 0);
	function_at(&replay, 0, &replay.restorer);
	return replay;
}

static void close_replay(struct replay *replay)
{
	unwinder_destroy(replay->unwinder);
	unwind_rules_destroy(replay->rules);
	unwind_rules_destroy(replay->vdso_rules);
	elf_end(replay->elf);
	free(replay->bytes);
	buf_free(&replay->text);
}

static const struct saved_sample *next_sample(const struct replay *replay, const struct saved_sample *last)
{
	const uint8_t *at = last ? (const uint8_t *)(last + 1) + last->stack_bytes : replay->first;

	return at < replay->end ? (const void *)at : NULL;
}

/* Leaves the functions in replay->text, each after a space. The dump is a copy, so that a read beyond it is caught. */
static struct unwind_result unwind(struct replay *replay, const struct saved_sample *sample, uint64_t bytes)
{
	uint8_t *stack = memcpy(malloc(bytes), sample + 1, bytes);
	const struct unwind_input input = { .arch = replay->arch,
					    .register_mask = REGISTER_BIT(SAVED_REGISTERS) - 1,
					    .registers = (const void *)sample->registers,
					    .stack = stack,
					    .stack_bytes = bytes,
					    .stack_goes_on = bytes < sample->stack_bytes,
					    .max_frames = UNWIND_MAX_FRAMES };
	const struct unwind_result result = unwinder_unwind(
		replay->unwinder, &input, &(struct unwind_process){ find_code, replay, replay->version, false });

	free(stack);
	buf_truncate(&replay->text, 0);
	for (size_t i = 0; i < result.count; i++)
		buf_printf(&replay->text, " %s", function_at(replay, result.frames[i], NULL));
	return result;
}

/* The true chain from the innermost function of the text on. */
static const char *truth_for(const char *text)
{
	const size_t length = 1 + strcspn(text + 1, " ");

	for (size_t i = 0; i < ARRAY_SIZE(chains); i++)
		for (const char *at = chains[i]; at; at = strchr(at + 1, ' '))
			if (strncmp(at, text, length) == 0 && (at[length] == ' ' || !at[length]))
				return at;
	return "";
}

static bool is_start_of(const char *text, const char *whole)
{
	return strncmp(whole, text, strlen(text)) == 0;
}

static void check_whole_stacks(const struct unwind_arch *arch)
{
	struct replay replay = open_replay(arch);
	size_t whole[ARRAY_SIZE(chains)] = { 0 }, count = 0;

	for (const struct saved_sample *sample = NULL; (sample = next_sample(&replay, sample)); count++) {
		const struct unwind_result result = unwind(&replay, sample, sample->stack_bytes);
		const char *text = buf_text(&replay.text), *truth = truth_for(text);

		/* Generated code has no frame of its own at its first and last instructions. */
		if (is_start_of(" generated", text) && strcmp(text, truth) != 0) {
			cr_expect(strcmp(text, " generated") == 0 || strcmp(text, " generated run _start") == 0, "%s",
				  text);
			continue;
		}
		cr_expect_str_eq(text, truth, "at %#llx:%s", (unsigned long long)result.frames[0], text);
		cr_expect(result.end == STACK_WHOLE && !result.needs_dump, "%s ends with %d", text, result.end);
		for (size_t i = 0; i < ARRAY_SIZE(chains); i++)
			whole[i] += strcmp(text, chains[i]) == 0;
	}
	cr_expect_geq(count, 80);
	for (size_t i = 0; i < ARRAY_SIZE(chains); i++)
		cr_expect_gt(whole[i], 0, "no sample has%s", chains[i]);
	close_replay(&replay);
}

static void check_cut_stacks(const struct unwind_arch *arch)
{
	struct replay replay = open_replay(arch);
	size_t cut = 0;

	for (const struct saved_sample *sample = NULL; (sample = next_sample(&replay, sample));) {
		for (uint64_t bytes = 8; bytes < sample->stack_bytes; bytes += 8 + bytes / 8 / 8 * 8) {
			const struct unwind_result result = unwind(&replay, sample, bytes);
			const char *text = buf_text(&replay.text), *truth = truth_for(text);

			if (is_start_of(" generated", text))
				continue;
			cr_assert(is_start_of(text, truth), "%s", text);
			cr_assert_eq(result.end, strcmp(text, truth) == 0 ? STACK_WHOLE : STACK_CUT, "%s", text);
			cut += result.end == STACK_CUT;
		}
	}
	cr_expect_gt(cut, 100);
	close_replay(&replay);
}

Test(replay, x86_64_is_whole_at_every_instruction)
{
	check_whole_stacks(&unwind_x86_64);
}

Test(replay, arm64_is_whole_at_every_instruction)
{
	check_whole_stacks(&unwind_arm64);
}

Test(replay, a_dump_that_is_too_short_gives_the_start_of_the_chain_and_says_so)
{
	check_cut_stacks(&unwind_x86_64);
	check_cut_stacks(&unwind_arm64);
}

Test(replay, without_its_binary_a_sample_keeps_its_dump)
{
	struct replay replay = open_replay(&unwind_x86_64);

	replay.lacks_binary = true;
	for (const struct saved_sample *sample = NULL; (sample = next_sample(&replay, sample));) {
		const struct unwind_result result = unwind(&replay, sample, sample->stack_bytes);

		cr_expect_eq(result.count, 1);
		cr_expect((result.end == STACK_NO_BINARY && result.needs_dump) ||
			  is_start_of(" generated", buf_text(&replay.text)));
	}
	close_replay(&replay);
}

Test(replay, a_binary_of_the_other_architecture_gives_no_rules)
{
	struct replay replay = open_replay(&unwind_arm64);
	struct unwind_rules *rules;

	cr_expect_eq(unwind_rules_create(&rules, &unwind_x86_64, replay.elf, -1, false), -ENOEXEC);
	close_replay(&replay);
}
