#include "io/format/features.h"

struct buf *features_begin(struct features *features, enum feature feature)
{
	features->present |= 1U << feature;
	buf_truncate(&features->bodies[feature], 0);
	return &features->bodies[feature];
}

void features_remove(struct features *features, enum feature feature)
{
	features->present &= ~(1U << feature);
	buf_truncate(&features->bodies[feature], 0);
}

void features_free(struct features *features)
{
	for (size_t i = 0; i < FEATURE_LIMIT; i++)
		buf_free(&features->bodies[i]);
}

bool features_failed(const struct features *features)
{
	for (size_t i = 0; i < FEATURE_LIMIT; i++)
		if (features->bodies[i].failed)
			return true;
	return false;
}

void feature_append_padded(struct buf *body, const char *text, size_t unit)
{
	const size_t length = strlen(text);

	buf_append(body, text, length);
	buf_extend(body, align_up(length + 1, unit) - length);
}

void feature_append_string(struct buf *body, const char *text)
{
	buf_append_u32(body, (uint32_t)align_up(strlen(text) + 1, 8));
	feature_append_padded(body, text, 8);
}

void feature_count_entry(struct buf *body, size_t offset)
{
	if (body->failed)
		return;

	const uint32_t count = load_u32(body->data + offset) + 1;
	memcpy(body->data + offset, &count, sizeof(count));
}
