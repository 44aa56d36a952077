#include "unwind/sample.h"

/* The kernel gives less than was asked for where the other fields would take the record past its limit. */
#define LARGEST_DUMP_BYTES (60 * KIB)

static size_t registers_bytes(const struct perf_event_attr *attr)
{
	return 8 * (size_t)__builtin_popcountll(attr->sample_regs_user);
}

struct unwind_result sample_unwind(struct unwinder *unwinder, const struct unwind_arch *arch,
				   const struct perf_event_attr *attr, const struct sample *sample,
				   const struct unwind_process *process)
{
	const uint64_t room = sub_or_zero(registers_bytes(attr) + sample->stack_size, 8) / 8;
	const struct unwind_input input = {
		.arch = arch,
		.register_mask = attr->sample_regs_user,
		.registers = sample->registers,
		.stack = sample->stack,
		.stack_bytes = sample->stack_used,
		.stack_goes_on = sample->stack_used >= min_u64(attr->sample_stack_user, LARGEST_DUMP_BYTES),
		.max_frames = clamp_u64(room, 1, UNWIND_MAX_FRAMES),
	};

	if (load_u64(sample->registers - 8) != PERF_SAMPLE_REGS_ABI_64)
		return (struct unwind_result){ .end = STACK_32_BIT, .needs_dump = true };
	return unwinder_unwind(unwinder, &input, process);
}

void sample_replace_dump(struct perf_event_header *record, const struct perf_event_attr *attr,
			 const struct sample *sample, const uint64_t *frames, size_t count)
{
	uint8_t *const start = (uint8_t *)record;
	uint8_t *const chain = start + (sample->callchain - start), *const chain_end =
									    chain + 8 * sample->callchain_count;
	const size_t between_bytes = (size_t)(sample->registers - 8 - chain_end); /* raw data and branches */
	const uint8_t *rest =
		sample->registers + registers_bytes(attr) + 8 + (sample->stack_size ? sample->stack_size + 8 : 0);
	const size_t rest_bytes = (size_t)(start + record->size - rest), added = count ? 1 + count : 0;
	uint8_t *at = chain_end + 8 * added;

	memmove(at, chain_end, between_bytes);
	at += between_bytes;
	memmove(at + 16, rest, rest_bytes);
	memset(at, 0, 16); /* the registers' ABI, and the size of the dump */
	record->size = (uint16_t)(at + 16 + rest_bytes - start);
	store_u64(chain - 8, sample->callchain_count + added);
	if (count) {
		store_u64(chain_end, (uint64_t)PERF_CONTEXT_USER);
		memcpy(chain_end + 8, frames, 8 * count);
	}
}
