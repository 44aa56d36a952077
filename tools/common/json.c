#include "common/json.h"

#include "base/text/escape.h"

#include <inttypes.h>

static void begin_member(struct json *json, const char *key)
{
	buf_printf(json->out, "%s", json->has_members ? json->spacing.next : json->spacing.first);
	if (key)
		buf_printf(json->out, "\"%s\": ", key);
	json->has_members = true;
}

struct json json_begin(struct buf *out, struct json_spacing spacing)
{
	buf_append(out, "{", 1);
	return (struct json){ .out = out, .spacing = spacing, .closing_bracket = '}' };
}

struct json json_begin_object(struct json *parent, const char *key, struct json_spacing spacing)
{
	begin_member(parent, key);
	return json_begin(parent->out, spacing);
}

struct json json_begin_array(struct json *parent, const char *key, struct json_spacing spacing)
{
	begin_member(parent, key);
	buf_append(parent->out, "[", 1);
	return (struct json){ .out = parent->out, .spacing = spacing, .closing_bracket = ']' };
}

void json_end(struct json *json)
{
	buf_printf(json->out, "%s%c", json->spacing.last, json->closing_bracket);
}

void json_null(struct json *json, const char *key)
{
	begin_member(json, key);
	buf_printf(json->out, "null");
}

void json_bool(struct json *json, const char *key, bool value)
{
	begin_member(json, key);
	buf_printf(json->out, "%s", value ? "true" : "false");
}

void json_u64(struct json *json, const char *key, uint64_t value)
{
	begin_member(json, key);
	buf_printf(json->out, "%" PRIu64, value);
}

void json_i64(struct json *json, const char *key, int64_t value)
{
	begin_member(json, key);
	buf_printf(json->out, "%" PRId64, value);
}

void json_double(struct json *json, const char *key, double value, int decimals)
{
	begin_member(json, key);
	buf_printf(json->out, "%.*f", decimals, value);
}

void json_text(struct json *json, const char *key, const char *text)
{
	begin_member(json, key);
	if (text)
		escape_json(json->out, text);
	else
		buf_printf(json->out, "null");
}
