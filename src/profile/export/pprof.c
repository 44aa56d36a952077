#include "profile/export/pprof.h"

#include "base/text/escape.h"
#include "profile/export/protobuf.h"
#include "symbol/resolver.h"

/* The field numbers of profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME_NANOS = 9,
	PROFILE_DURATION_NANOS = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,
};
enum {
	TYPE_NAME = 1,
	TYPE_UNIT
};
enum {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL
};
enum {
	LABEL_KEY = 1,
	LABEL_STRING,
	LABEL_NUMBER
};
enum {
	MAPPING_ID = 1,
	MAPPING_START = 2,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES = 8,
	MAPPING_HAS_LINES = 9,
	MAPPING_HAS_INLINED = 10,
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_ADDRESS,
	LOCATION_LINE
};
enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4
};

/*
 * Each process has a file at another address. Here it has one mapping for all of them, of its whole length from offset
 * 0, at the mapping's id times this. pprof matches the mappings of two profiles by their size too, so that is fixed.
 */
#define FILE_SPAN (UINT64_C(1) << 36)

#define NO_FRAME UINT32_MAX

/* A location is a frame with those that are inlined into it. Only the item of that outer frame gets an id. */
struct location_item {
	uint32_t frame; /* or NO_FRAME, for a frame that is only a name */
	uint32_t inner; /* the item of the frame that is inlined into it, or NO_FRAME; for a name, its string */
	uint32_t id;
};

static const char truncated_name[] = "[truncated]";

void pprof_clear(struct pprof *pprof)
{
	dictionary_free(&pprof->strings);
	map64_free(&pprof->strings_by_address);
	intern_free(&pprof->functions);
	intern_free(&pprof->mappings);
	intern_free(&pprof->locations);
	buf_free(&pprof->sample);
	buf_free(&pprof->location);
	buf_free(&pprof->part);
	buf_free(&pprof->packed);
	buf_free(&pprof->text);
	*pprof = (struct pprof){ .profile = pprof->profile, .out = pprof->out, .limits = pprof->limits };
}

size_t utf8_length_within(const char *text, size_t length, size_t limit)
{
	if (length <= limit)
		return length;
	while (limit && ((uint8_t)text[limit] & 0xc0) == 0x80)
		limit--;
	return limit;
}

/* The index of pprof->text in the string table. It empties that. */
static uint32_t take_string(struct pprof *pprof)
{
	const char *text = buf_text(&pprof->text);
	const size_t limit = pprof->limits.name_bytes ? pprof->limits.name_bytes : SIZE_MAX;
	const size_t length = utf8_length_within(text, pprof->text.size, limit);
	struct dictionary_entry *entry = length ? dictionary_add(&pprof->strings, text, length) : NULL;

	if (entry && !entry->samples) {
		entry->samples = pprof->strings.count;
		if (entry->samples == 1)
			protobuf_bytes(pprof->out, PROFILE_STRING, "", 0);
		protobuf_bytes(pprof->out, PROFILE_STRING, text, length);
	}
	pprof->out->failed |= pprof->text.failed || pprof->strings.failed;
	buf_truncate(&pprof->text, 0);
	return entry ? (uint32_t)entry->samples : 0;
}

static uint32_t add_string(struct pprof *pprof, const char *text)
{
	escape_terminal(&pprof->text, text);
	return take_string(pprof);
}

/* The same, but faster, for text that stays at its address. NULL is "". */
static uint32_t add_name(struct pprof *pprof, const char *name)
{
	struct map64_slot *slot = name ? map64_insert(&pprof->strings_by_address, (uintptr_t)name) : NULL;

	if (slot && !slot->number)
		slot->number = add_string(pprof, name);
	pprof->out->failed |= name && !slot;
	return slot ? (uint32_t)slot->number : 0;
}

static void add_value_type(struct pprof *pprof, uint32_t field, const char *name, const char *unit)
{
	protobuf_number(&pprof->part, TYPE_NAME, add_string(pprof, name));
	protobuf_number(&pprof->part, TYPE_UNIT, add_string(pprof, unit));
	protobuf_message(pprof->out, field, &pprof->part);
}

void pprof_add_type(struct pprof *pprof, const char *name, const char *unit)
{
	add_value_type(pprof, PROFILE_SAMPLE_TYPE, name, unit);
}

void pprof_set_main_type(struct pprof *pprof, const struct sample_type *type)
{
	add_value_type(pprof, PROFILE_PERIOD_TYPE, type->name, type->unit);
	protobuf_number(pprof->out, PROFILE_PERIOD, min_u64(type->mean_period, INT64_MAX));
	protobuf_number(pprof->out, PROFILE_DEFAULT_SAMPLE_TYPE, add_string(pprof, type->name));
}

void pprof_set_time(struct pprof *pprof, uint64_t start_ns, uint64_t duration_ns)
{
	protobuf_number(pprof->out, PROFILE_TIME_NANOS, min_u64(start_ns, INT64_MAX));
	protobuf_number(pprof->out, PROFILE_DURATION_NANOS, min_u64(duration_ns, INT64_MAX));
}

static uint32_t add_build_id(struct pprof *pprof, const struct build_id *id)
{
	for (size_t i = 0; id && i < id->size; i++)
		buf_printf(&pprof->text, "%02x", id->bytes[i]);
	return take_string(pprof);
}

static uint64_t start_of(const struct profile_frame *frame, uint32_t mapping_id)
{
	return frame->image && dso_is_elf(frame->image) ? mapping_id * FILE_SPAN : 0;
}

static uint32_t add_mapping(struct pprof *pprof, const struct profile_frame *frame)
{
	const struct dso *image = frame->image;
	const uint64_t key = image ? (uintptr_t)image : (uintptr_t)frame->dso;
	const uint32_t known = pprof->mappings.count;
	const uint32_t id = intern_add(&pprof->mappings, &key, sizeof(key), sizeof(key)) + 1;

	if (id <= known)
		return id;

	const struct build_id *build_id = image ? dso_build_id(image) : NULL;
	const uint64_t start = start_of(frame, id);
	const bool has_lines = pprof->profile->details & DETAIL_LINE;

	protobuf_number(&pprof->part, MAPPING_ID, id);
	protobuf_number(&pprof->part, MAPPING_START, start);
	protobuf_number(&pprof->part, MAPPING_LIMIT, start ? start + FILE_SPAN : UINT64_MAX);
	protobuf_number(&pprof->part, MAPPING_FILE, add_name(pprof, image ? dso_label(image) : frame->dso));
	protobuf_number(&pprof->part, MAPPING_BUILD_ID, add_build_id(pprof, build_id));
	/* Even if we found no binary: `go tool pprof` would take names from any build that is now at its path. */
	protobuf_number(&pprof->part, MAPPING_HAS_FUNCTIONS, true);
	protobuf_number(&pprof->part, MAPPING_HAS_FILES, has_lines);
	protobuf_number(&pprof->part, MAPPING_HAS_LINES, has_lines);
	protobuf_number(&pprof->part, MAPPING_HAS_INLINED, has_lines);
	protobuf_message(pprof->out, PROFILE_MAPPING, &pprof->part);
	return id;
}

void pprof_set_program(struct pprof *pprof, const struct profile_frame *frame)
{
	add_mapping(pprof, frame);
}

/* It has no system_name, as pprof would then cut the arguments out of the name. */
static uint32_t add_function(struct pprof *pprof, uint32_t name, uint32_t file)
{
	const uint32_t key[] = { name, file };
	const uint32_t known = pprof->functions.count;
	const uint32_t id = intern_add(&pprof->functions, key, sizeof(key), sizeof(key)) + 1;

	if (id > known) {
		protobuf_number(&pprof->part, FUNCTION_ID, id);
		protobuf_number(&pprof->part, FUNCTION_NAME, name);
		protobuf_number(&pprof->part, FUNCTION_FILE, file);
		protobuf_message(pprof->out, PROFILE_FUNCTION, &pprof->part);
	}
	return id;
}

/* Most readers leave out a frame without a function, so one without a symbol is named after its image. */
static uint32_t name_of(struct pprof *pprof, const struct profile_frame *frame)
{
	if (frame->symbol || frame->dso[0] == '[')
		return add_name(pprof, frame->symbol ? frame->symbol : frame->dso);
	buf_append(&pprof->text, "[", 1);
	escape_terminal(&pprof->text, frame->dso);
	buf_append(&pprof->text, "]", 1);
	return take_string(pprof);
}

static void add_line(struct pprof *pprof, uint32_t name, uint32_t file, uint32_t line)
{
	const uint32_t function = add_function(pprof, name, file);

	protobuf_number(&pprof->part, LINE_FUNCTION, function);
	protobuf_number(&pprof->part, LINE_NUMBER, line);
	protobuf_message(&pprof->location, LOCATION_LINE, &pprof->part);
}

/* Ends pprof->location, which has its lines, and returns its id. */
static uint32_t end_location(struct pprof *pprof, const struct profile_frame *outer)
{
	const uint32_t mapping = add_mapping(pprof, outer);

	protobuf_number(&pprof->location, LOCATION_ID, ++pprof->location_count);
	protobuf_number(&pprof->location, LOCATION_MAPPING, mapping);
	protobuf_number(&pprof->location, LOCATION_ADDRESS, start_of(outer, mapping) + outer->address);
	protobuf_message(pprof->out, PROFILE_LOCATION, &pprof->location);
	return pprof->location_count;
}

static uint32_t add_item(struct pprof *pprof, uint32_t frame, uint32_t inner)
{
	const struct location_item item = { frame, inner, 0 };

	return intern_add(&pprof->locations, &item, offsetof(struct location_item, id), sizeof(item));
}

static struct location_item *item_at(const struct pprof *pprof, uint32_t number)
{
	return (struct location_item *)pprof->locations.items + number;
}

static uint32_t add_named_location(struct pprof *pprof, const char *text)
{
	const uint32_t name = add_name(pprof, text), number = add_item(pprof, NO_FRAME, name);

	if (number == INTERN_FAILED)
		return 0;
	if (!item_at(pprof, number)->id) {
		add_line(pprof, name, 0, 0);
		item_at(pprof, number)->id = end_location(pprof, &(struct profile_frame){ 0 });
	}
	return item_at(pprof, number)->id;
}

static bool is_full(const struct pprof *pprof, size_t start_bytes)
{
	return pprof->limits.sample_bytes && pprof->out->size - start_bytes >= pprof->limits.sample_bytes;
}

/* Returns the id of the innermost location of *stack, and moves that to the location's caller. */
static uint32_t add_location(struct pprof *pprof, uint32_t *stack)
{
	const size_t start_bytes = pprof->out->size;
	const uint32_t innermost = *stack;
	const struct profile_frame *frame;
	uint32_t number = NO_FRAME;

	do {
		const struct profile_stack *link = profile_stack(pprof->profile, *stack);

		frame = profile_frame(pprof->profile, link->frame);
		number = add_item(pprof, link->frame, number);
		*stack = link->caller;
	} while (frame->is_inlined && *stack != NO_CALLER);
	if (number == INTERN_FAILED || item_at(pprof, number)->id)
		return number == INTERN_FAILED ? 0 : item_at(pprof, number)->id;

	for (uint32_t at = innermost; at != *stack; at = profile_stack(pprof->profile, at)->caller) {
		const struct profile_frame *each =
			profile_frame(pprof->profile, profile_stack(pprof->profile, at)->frame);

		if (each->is_inlined && is_full(pprof, start_bytes))
			continue;

		const uint32_t name = name_of(pprof, each);
		add_line(pprof, name, add_name(pprof, each->file), each->line);
	}
	return item_at(pprof, number)->id = end_location(pprof, frame);
}

static void add_stack(struct pprof *pprof, const struct pprof_sample *sample)
{
	const size_t start_bytes = pprof->out->size;
	size_t room = (pprof->limits.locations ? pprof->limits.locations : SIZE_MAX) - (sample->root != NULL);

	for (uint32_t stack = sample->stack; stack != NO_CALLER; room--) {
		if ((room == 1 && profile_stack(pprof->profile, stack)->caller != NO_CALLER) ||
		    is_full(pprof, start_bytes)) {
			protobuf_varint(&pprof->packed, add_named_location(pprof, truncated_name));
			break;
		}
		protobuf_varint(&pprof->packed, add_location(pprof, &stack));
	}
	if (sample->root)
		protobuf_varint(&pprof->packed, add_named_location(pprof, sample->root));
	protobuf_message(&pprof->sample, SAMPLE_LOCATIONS, &pprof->packed);
}

/* The format has no way to give a label an empty value or 0. */
static void add_label(struct pprof *pprof, const char *key, uint32_t field, uint64_t value)
{
	if (!value)
		return;
	protobuf_number(&pprof->part, LABEL_KEY, add_name(pprof, key));
	protobuf_number(&pprof->part, field, value);
	protobuf_message(&pprof->sample, SAMPLE_LABEL, &pprof->part);
}

static void add_labels(struct pprof *pprof, const struct profile_thread *thread)
{
	add_label(pprof, "comm", LABEL_STRING, add_name(pprof, thread->command));
	add_label(pprof, "process", LABEL_STRING, add_name(pprof, thread->process));
	add_label(pprof, "cgroup", LABEL_STRING, add_name(pprof, thread->cgroup));
	add_label(pprof, "pid", LABEL_NUMBER, (uint64_t)(int64_t)(int32_t)thread->pid);
	add_label(pprof, "tid", LABEL_NUMBER, (uint64_t)(int64_t)(int32_t)thread->tid);
}

void pprof_add_sample(struct pprof *pprof, const struct pprof_sample *sample)
{
	add_stack(pprof, sample);
	for (size_t i = 0; i < sample->value_count; i++)
		protobuf_varint(&pprof->packed, min_u64(sample->values[i], INT64_MAX));
	protobuf_message(&pprof->sample, SAMPLE_VALUES, &pprof->packed);
	if (sample->labels)
		add_labels(pprof, sample->labels);
	protobuf_message(pprof->out, PROFILE_SAMPLE, &pprof->sample);
	pprof->out->failed |= pprof->functions.failed || pprof->mappings.failed || pprof->locations.failed;
}
