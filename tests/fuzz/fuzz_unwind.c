/*
 * Any rules, registers and stack give frames that are all in code, within bounded memory. The input is taken as a
 * function's instructions, as a whole section, and as a whole binary; and each time as the registers and stack too.
 */
#include "support/made_up_cfi.h"
#include "unwind/cfi.h"
#include "unwind/unwinder.h"

#include <stdlib.h>

#define CODE_BYTES 0x4000
#define STACK_START 0x800

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct unwind_code find_code(void *rules, uint64_t address)
{
	if (address >= 2 * CODE_BYTES)
		return (struct unwind_code){ .kind = CODE_NONE };
	if (address >= CODE_BYTES)
		return (struct unwind_code){ CODE_GENERATED, CODE_BYTES, 2 * CODE_BYTES, 0, NULL, false };
	return (struct unwind_code){ CODE_BINARY, 0, CODE_BYTES, 0, rules, false };
}

/* Small values, so that many are addresses of the code or the stack. */
static void fill(uint64_t *words, size_t count, const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < count; i++)
		words[i] = size ? (uint64_t)data[size - 1 - 2 * i % size] << 7 |
					   (data[size - 1 - (2 * i + 1) % size] & 0x78)
				: 0;
}

static void try_section(struct cfi_section section, const struct cfi_source *index, const uint64_t *words, size_t count)
{
	const struct stack_dump stack = { (const void *)words, STACK_START, 8 * count };
	struct cfi cfi = { 0 };

	cfi_open(&cfi, &unwind_x86_64, (struct cfi_source){ .section = section }, index);
	for (uint64_t pc = MADE_UP_FUNCTION; pc < MADE_UP_FUNCTION + MADE_UP_FUNCTION_BYTES; pc += 63) {
		struct rule rule = cfi_find(&cfi, &unwind_x86_64, pc, &(uint64_t){ 0 });
		struct frame frame = { .known = REGISTER_BIT(UNWIND_REGISTERS) - 1 };

		memcpy(frame.values, words, sizeof(frame.values));
		frame.values[unwind_x86_64.sp] = STACK_START;
		if (rule.kind >= RULE_SIMPLE)
			rule_apply(&rule, &unwind_x86_64, &stack, &frame);
		rule_free(&rule);
	}
	cfi_close(&cfi);
}

static void try_binary(const struct unwind_arch *arch, Elf *elf, const uint64_t *words, size_t count)
{
	static struct unwinder *unwinder;
	static uint64_t version;
	struct unwind_rules *rules = NULL;
	const struct unwind_input input = {
		arch, REGISTER_BIT(33) - 1, (const void *)words, (const void *)words, 8 * count, true, 64
	};

	if (!unwinder && unwinder_create(&unwinder) < 0)
		return;
	if (elf)
		unwind_rules_create(&rules, arch, elf, -1, words[0] & 8);

	const struct unwind_result result =
		unwinder_unwind(unwinder, &input, &(struct unwind_process){ find_code, rules, ++version, true });
	for (size_t i = 1; i < result.count; i++)
		if (result.count > input.max_frames || result.frames[i] >= 2 * CODE_BYTES)
			abort();
	unwind_rules_destroy(rules);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct cfi_source index = { .section = { data, size / 4, 0 } };
	struct buf made = { 0 }, copy = { 0 };
	uint64_t words[2048];

	fill(words, ARRAY_SIZE(words), data, size);
	made_up_cfi(&made, data, size / 2);
	try_section((struct cfi_section){ made.data, made.size, 0 }, NULL, words, ARRAY_SIZE(words));
	try_section((struct cfi_section){ data + index.section.size, size - index.section.size, index.section.size },
		    &index, words, ARRAY_SIZE(words));

	buf_append(&copy, data, size);
	elf_version(EV_CURRENT);

	Elf *elf = size >= sizeof(Elf64_Ehdr) && load_u32(data + offsetof(Elf64_Ehdr, e_shnum)) % 0x10000
			   ? elf_memory((char *)copy.data, size)
			   : NULL;
	try_binary(&unwind_x86_64, elf, words, ARRAY_SIZE(words));
	try_binary(&unwind_arm64, elf, words, ARRAY_SIZE(words));
	elf_end(elf);
	buf_free(&copy);
	buf_free(&made);
	return 0;
}
