#include "io/read/data_info.h"

#include "io/format/sample.h"
#include "io/read/swap.h"

#include <errno.h>
#include <stdlib.h>

#define BUILD_ID_HAS_SIZE (1U << 15)
#define BUILD_ID_FIXED_BYTES 36

void data_info_free(struct data_info *info)
{
	for (uint32_t i = 0; i < info->event_count; i++) {
		free(info->events[i]->name);
		buf_free(&info->events[i]->stored_attr);
		buf_free(&info->events[i]->stored_ids);
		free(info->events[i]);
	}
	free(info->events);
	map64_free(&info->events_by_id);
	for (size_t i = 0; i < DATA_FEATURE_COUNT; i++)
		buf_free(&info->features[i]);
	memset(info, 0, sizeof(*info));
}

struct data_cursor data_info_feature(const struct data_info *info, unsigned int feature)
{
	const struct buf *body = &info->features[feature];

	return (struct data_cursor){ .at = body->data, .left = body->size, .swapped = info->swapped };
}

const char *data_info_text(const struct data_info *info, unsigned int feature)
{
	struct data_cursor cursor = data_info_feature(info, feature);
	const uint32_t size = cursor_u32(&cursor);

	return cursor_padded_text(&cursor, size);
}

bool data_info_next_build_id(struct data_cursor *cursor, struct data_build_id *out)
{
	if (!cursor->left)
		return false;
	cursor_u32(cursor);

	const uint16_t misc = cursor_u16(cursor);
	const uint16_t size = cursor_u16(cursor);
	cursor_u32(cursor);
	out->id = cursor_bytes(cursor, BUILD_ID_MAX_BYTES + 4);
	out->path = cursor_padded_text(cursor, sub_or_zero(size, BUILD_ID_FIXED_BYTES));
	if (cursor->overrun)
		return false;
	out->cpu_mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	out->size = BUILD_ID_MAX_BYTES;
	if (misc & BUILD_ID_HAS_SIZE)
		out->size = (uint8_t)min_u64(out->id[BUILD_ID_MAX_BYTES], BUILD_ID_MAX_BYTES);
	return true;
}

const struct data_event *data_info_event(const struct data_info *info, uint64_t id)
{
	const struct map64_slot *slot = map64_find(&info->events_by_id, id);

	return slot ? slot->pointer : NULL;
}

bool data_info_parse_note(struct data_cursor cursor, struct file_note *out)
{
	const size_t available = cursor.left;
	const uint8_t *start = cursor_bytes(&cursor, offsetof(struct file_note, size));
	const size_t size = min_u64(cursor_u32(&cursor), sizeof(*out));

	if (cursor.overrun || memcmp(start, FILE_NOTE_MAGIC, sizeof(out->magic)) != 0 || size > available)
		return false;
	memset(out, 0, sizeof(*out));
	memcpy(out, start, size);
	if (cursor.swapped)
		swap_note(out);
	return true;
}

void data_info_begin_part(struct data_info *info, const struct file_note *note)
{
	info->part_run_id = note->run_id;
	info->part_sequence = note->sequence;
}

static bool reserve(struct data_info *info, uint64_t size)
{
	info->held_bytes += size;
	return info->held_bytes <= DATA_MAX_INFO_BYTES;
}

static struct data_event *append_event(struct data_info *info)
{
	if ((info->event_count & (info->event_count - 1)) == 0) {
		const size_t capacity = max_u64(2 * (uint64_t)info->event_count, 1);
		struct data_event **events = realloc(info->events, capacity * sizeof(struct data_event *));

		if (!events)
			return NULL;
		info->events = events;
	}

	struct data_event *event = calloc(1, sizeof(*event));
	if (event) {
		event->index = info->event_count++;
		info->events[event->index] = event;
	}
	return event;
}

int data_info_add_event(struct data_info *info, const void *attr, size_t attr_size, const void *ids, size_t id_count)
{
	if (info->event_count == DATA_MAX_EVENTS || !reserve(info, attr_size + 8 * id_count))
		return -E2BIG;

	struct data_event *event = append_event(info);
	if (!event)
		return -ENOMEM;
	memcpy(&event->attr, attr, min_u64(attr_size, sizeof(event->attr)));
	if (info->swapped)
		swap_attr(&event->attr);
	buf_append(&event->stored_attr, attr, attr_size);
	buf_append(&event->stored_ids, ids, 8 * id_count);

	struct data_cursor cursor = { .at = ids, .left = 8 * id_count, .swapped = info->swapped };
	while (cursor.left) {
		struct map64_slot *slot = map64_insert(&info->events_by_id, cursor_u64(&cursor));

		if (!slot)
			return -ENOMEM;
		slot->pointer = event;
	}
	return event->stored_attr.failed || event->stored_ids.failed ? -ENOMEM : 0;
}

static int set_name(struct data_event *event, const char *name)
{
	char *copy = strdup(name);

	if (!copy)
		return -ENOMEM;
	free(event->name);
	event->name = copy;
	return 0;
}

int data_info_name_event(struct data_info *info, uint64_t id, const char *name)
{
	const struct data_event *event = data_info_event(info, id);

	return event ? set_name(info->events[event->index], name) : 0;
}

static int learn_event_names(struct data_info *info)
{
	struct data_cursor cursor = data_info_feature(info, FEATURE_EVENT_DESC);
	const uint32_t count = cursor_u32(&cursor);
	const uint32_t attr_size = cursor_u32(&cursor);
	int rc = 0;

	for (uint32_t i = 0; i < count && rc == 0; i++) {
		cursor_bytes(&cursor, attr_size);

		const uint32_t id_count = cursor_u32(&cursor);
		const uint32_t name_size = cursor_u32(&cursor);
		const char *name = cursor_padded_text(&cursor, name_size);
		struct data_cursor ids = cursor;

		cursor_bytes(&cursor, 8 * (uint64_t)id_count);
		if (cursor.overrun)
			break;
		if (id_count)
			rc = data_info_name_event(info, cursor_u64(&ids), name);
		else if (i < info->event_count)
			rc = set_name(info->events[i], name);
	}
	return cursor.overrun ? -EBADMSG : rc;
}

/* If one member of a group asks for branch counters, the kernel adds them to the branches of every member. */
static void share_branch_counters(struct data_event **members, uint32_t count)
{
	uint64_t counters = 0;

	for (uint32_t i = 0; i < count; i++)
		counters |= members[i]->attr.branch_sample_type & BRANCH_COUNTERS;
	for (uint32_t i = 0; i < count; i++)
		members[i]->attr.branch_sample_type |= counters;
}

/* Groups follow each other in the order of the events. The list is read as far as that holds. */
static void learn_groups(struct data_info *info)
{
	struct data_cursor cursor = data_info_feature(info, FEATURE_GROUP_DESC);
	uint64_t end = 0;

	for (uint32_t left = cursor_u32(&cursor); left; left--) {
		cursor_bytes(&cursor, cursor_u32(&cursor));

		const uint64_t leader = cursor_u32(&cursor);
		const uint32_t size = cursor_u32(&cursor);
		if (cursor.overrun || !size || leader < end || leader + size > info->event_count)
			return;
		share_branch_counters(info->events + leader, size);
		end = leader + size;
	}
}

int data_info_add_feature(struct data_info *info, unsigned int feature, const void *body, size_t size)
{
	if (!reserve(info, size))
		return -E2BIG;
	info->has_feature[feature] = true;
	buf_append(&info->features[feature], body, size);
	if (info->features[feature].failed)
		return -ENOMEM;
	if (feature == FEATURE_VERSION)
		info->by_fastrec = strncmp(data_info_text(info, feature), "fastrec", strlen("fastrec")) == 0;
	if (feature == FEATURE_GROUP_DESC)
		learn_groups(info);
	return feature == FEATURE_EVENT_DESC && size ? learn_event_names(info) : 0;
}
