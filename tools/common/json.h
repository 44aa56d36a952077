/*
 * json.h - writes JSON into a buf. A struct json is one open object or array.
 *
 * `key` is a literal that needs no escaping, or NULL in an array. End a nested value before adding to its parent.
 */
#ifndef FASTREC_TOOL_COMMON_JSON_H
#define FASTREC_TOOL_COMMON_JSON_H

#include "base/container/buf.h"

/* What is written before the first member, before each later one, and before the closing bracket. */
struct json_spacing {
	const char *first, *next, *last;
};

#define JSON_ONE_LINE ((struct json_spacing){ "", ", ", "" })

struct json {
	struct buf *out;
	struct json_spacing spacing; /* may be changed between members */
	char closing_bracket;
	bool has_members;
};

/* The outermost object. */
struct json json_begin(struct buf *out, struct json_spacing spacing);
struct json json_begin_object(struct json *parent, const char *key, struct json_spacing spacing);
struct json json_begin_array(struct json *parent, const char *key, struct json_spacing spacing);
void json_end(struct json *json);

void json_null(struct json *json, const char *key);
void json_bool(struct json *json, const char *key, bool value);
void json_u64(struct json *json, const char *key, uint64_t value);
void json_i64(struct json *json, const char *key, int64_t value);
void json_double(struct json *json, const char *key, double value, int decimals); /* The value is finite. */
void json_text(struct json *json, const char *key, const char *text);		  /* NULL is written as null. */

#endif
