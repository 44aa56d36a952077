#include "support/made_up_records.h"

#include <stdlib.h>

enum {
	ID_WORD = 1,
	TIME_WORD = 4,
	DEPTH_WORD = 6,
	MARK_WORD,
	FIELD_WORD
};

uint64_t roll_below(uint64_t *dice, uint64_t limit)
{
	*dice = *dice * UINT64_C(6364136223846793005) + 1442695040888963407;
	return (*dice >> 24) % limit;
}

static void fill_chain(uint64_t *words, size_t count, uint64_t functions, uint64_t *dice)
{
	words[DEPTH_WORD] = count - MARK_WORD;
	words[MARK_WORD] = PERF_CONTEXT_USER;
	for (size_t i = FIELD_WORD; i < count; i++)
		words[i] = UINT64_C(0x7f1234000000) + 1234 * roll_below(dice, functions);
}

static struct perf_event_header *make_record(struct record_mix mix, uint64_t time, uint64_t *dice)
{
	const uint64_t cpu = roll_below(dice, mix.cpus), kind = roll_below(dice, mix.layouts);
	uint64_t layout = (cpu * mix.layouts + kind) * GOLDEN_RATIO;
	const size_t count = mix.least_words + roll_below(&layout, mix.most_words - mix.least_words + 1);
	const size_t shift = mix.shuffled ? roll_below(dice, count) : 0;
	uint64_t *words = malloc(count * sizeof(*words));

	if (!words)
		abort();
	for (size_t i = 0; i < count; i++)
		words[(i + shift) % count] = roll_below(&layout, UINT32_MAX) * GOLDEN_RATIO;
	for (size_t i = 0; i < count && i <= FIELD_WORD; i++)
		words[i] = i == ID_WORD ? cpu : i == TIME_WORD ? time : i == FIELD_WORD && !mix.shuffled ? kind : 7;
	if (mix.functions && count > MARK_WORD)
		fill_chain(words, count, mix.functions, dice);
	for (size_t i = 0; i < mix.changes; i++)
		((uint8_t *)words)[mix.changes == 1 ? 8 * count - 1 : roll_below(dice, 8 * count)] ^=
			(uint8_t)roll_below(dice, 256);

	const struct perf_event_header header = { .type = PERF_RECORD_SAMPLE, .size = (uint16_t)(8 * count) };
	return memcpy(words, &header, sizeof(header));
}

struct record_list records_make(struct record_mix mix, size_t most_bytes, size_t most_records, uint64_t *dice)
{
	const struct perf_event_header **records = calloc(most_records, sizeof(void *));
	struct record_list list = { records, 0, 0 };

	if (!records)
		abort();
	while (list.count < most_records) {
		struct perf_event_header *record = make_record(mix, list.bytes, dice);

		if (list.count && list.bytes + record->size > most_bytes) {
			free(record);
			break;
		}
		records[list.count++] = record;
		list.bytes += record->size;
	}
	return list;
}

void records_free(struct record_list list)
{
	for (size_t i = 0; i < list.count; i++)
		free((void *)(uintptr_t)list.records[i]);
	free((void *)(uintptr_t)list.records);
}
