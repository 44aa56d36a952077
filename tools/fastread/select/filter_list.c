#include "fastread/select/filter_list.h"

#include "base/threads/cpu_set.h"
#include "fastread/select/name_match.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define MAX_NAMED 8 /* items or values in one message */
#define BLANKS " \t\r\n"

enum verdict {
	VERDICT_OPEN,
	VERDICT_TAKEN,
	VERDICT_LEFT_OUT,
};

struct item {
	const char *text;
	uint32_t first, last; /* of a number or a range */
};

static const struct {
	const char *option, *plural;
	bool (*matches)(const char *wanted, const char *name); /* NULL for numbers */
} kinds[] = {
	[FILTER_PID] = { "--pid", "pids", NULL },
	[FILTER_TID] = { "--tid", "tids", NULL },
	[FILTER_CPU] = { "--cpu", "CPUs", NULL },
	[FILTER_COMM] = { "--comm", "names", comm_matches },
	[FILTER_CGROUP] = { "--cgroup", "cgroups", cgroup_matches },
	[FILTER_EVENT] = { "--event", "events", event_matches },
};

void filter_list_free(struct filter_list *list)
{
	buf_free(&list->items);
	dictionary_free(&list->texts);
	dictionary_free(&list->values);
}

static const struct item *items_of(const struct filter_list *list, size_t *count)
{
	*count = list->items.size / sizeof(struct item);
	return (const struct item *)(const void *)list->items.data;
}

static int parse_cpus(struct item *item, struct error *err)
{
	struct cpu_set cpus;

	if (cpu_set_parse(&cpus, item->text, err) < 0) {
		err->kind = ERROR_USAGE;
		return err->code;
	}
	item->first = cpu_set_next(&cpus, 0);
	item->last = item->first + cpu_set_count(&cpus) - 1;
	return 0;
}

static int parse_id(struct item *item, const char *option, struct error *err)
{
	const uint64_t id = strtoull(item->text, NULL, 10);

	if (item->text[strspn(item->text, "0123456789")] || id > INT32_MAX)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "%s takes numbers, and '%s' is none; to select by name, use --comm", option,
				      item->text);
	item->first = item->last = (uint32_t)id;
	return 0;
}

/*
 * Moves the next item to `out`, and returns what follows it. Ids are also parted by blanks, as pidof prints them. An
 * event may have commas between its slashes, and any name one after a backslash.
 */
static const char *take_item(enum filter_kind kind, const char *at, struct buf *out)
{
	const char *separators = kind <= FILTER_TID ? "," BLANKS : ",\n";
	bool is_in_terms = false;

	buf_truncate(out, 0);
	for (at += strspn(at, BLANKS); *at && (is_in_terms || !strchr(separators, *at)); at++) {
		at += kinds[kind].matches && at[0] == '\\' && at[1] == ',';
		is_in_terms = *at == '/' ? kind == FILTER_EVENT && !is_in_terms && strchr(at + 1, '/') : is_in_terms;
		buf_append(out, at, 1);
	}
	while (out->size && strchr(BLANKS, out->data[out->size - 1]))
		buf_truncate(out, out->size - 1);
	return at + (*at != 0);
}

static int add_item(struct filter_list *list, const char *text, struct error *err)
{
	struct item item = { .text = dictionary_text(&list->texts, text) };
	int rc = 0;

	if (list->texts.failed)
		return error_no_memory(err);
	if (list->kind == FILTER_CPU)
		rc = parse_cpus(&item, err);
	else if (!kinds[list->kind].matches)
		rc = parse_id(&item, kinds[list->kind].option, err);
	buf_append(&list->items, &item, sizeof(item));
	return rc;
}

int filter_list_parse(struct filter_list *list, enum filter_kind kind, struct words words, struct error *err)
{
	struct buf text = { 0 };
	int rc = 0;

	*list = (struct filter_list){ .kind = kind, .is_set = words.count };
	for (size_t i = 0; i < words.count; i++) {
		for (const char *at = words.list[i]; *at && rc == 0;) {
			at = take_item(kind, at, &text);
			rc = text.size ? add_item(list, buf_text(&text), err) : 0;
		}
	}
	if (rc == 0 && (text.failed || list->items.failed))
		rc = error_no_memory(err);
	else if (rc == 0 && words.count && !list->items.size)
		rc = error_set_kind(err, ERROR_USAGE, -EINVAL, "%s needs a value; see `fastread --help`",
				    kinds[kind].option);
	buf_free(&text);
	return rc;
}

static bool fits(const struct filter_list *list, const struct item *item, const struct dictionary_entry *value)
{
	if (kinds[list->kind].matches)
		return kinds[list->kind].matches(item->text, value->key);
	return load_u32(value->key) >= item->first && load_u32(value->key) <= item->last;
}

static enum verdict judge(const struct filter_list *list, const struct dictionary_entry *value)
{
	size_t count;
	const struct item *items = items_of(list, &count);

	for (size_t i = 0; i < count; i++) {
		if (fits(list, &items[i], value))
			return VERDICT_TAKEN;
	}
	return VERDICT_LEFT_OUT;
}

bool filter_list_takes(struct filter_list *list, const void *value, size_t size, uint64_t count)
{
	struct dictionary_entry *entry = list->last;

	if (!entry || entry->size != size || memcmp(entry->key, value, size) != 0)
		entry = list->last = dictionary_add(&list->values, value, size);
	if (!entry)
		return false;
	if (UNLIKELY(entry->period == VERDICT_OPEN))
		entry->period = judge(list, entry);
	entry->samples += count;
	return entry->period == VERDICT_TAKEN;
}

static bool was_met(const struct filter_list *list, const struct item *item)
{
	struct dictionary_walk walk = { 0 };

	for (const struct dictionary_entry *value; (value = dictionary_next(&list->values, &walk));) {
		if (value->samples && value->period == VERDICT_TAKEN && fits(list, item, value))
			return true;
	}
	return false;
}

static int by_count(const void *left, const void *right)
{
	const struct dictionary_entry *a = *(struct dictionary_entry *const *)left,
				      *b = *(struct dictionary_entry *const *)right;

	if (a->samples != b->samples)
		return compare_numbers(b->samples, a->samples);
	return memcmp(a->key, b->key, min_u64(a->size, b->size) + 1);
}

static void describe_values(struct filter_list *list, struct buf *out)
{
	struct dictionary_entry **sorted = dictionary_sorted(&list->values, by_count);
	size_t count = 0;

	while (sorted && count < list->values.count && sorted[count]->samples)
		count++;
	if (count)
		buf_printf(out, "; the %s%s are ", count > MAX_NAMED ? "commonest " : "", kinds[list->kind].plural);
	for (size_t i = 0; i < min_u64(count, MAX_NAMED); i++) {
		if (kinds[list->kind].matches)
			buf_printf(out, "%s%.100s", i ? ", " : "", sorted[i]->key);
		else
			buf_printf(out, "%s%" PRId32, i ? ", " : "", (int32_t)load_u32(sorted[i]->key));
	}
	free(sorted);
}

size_t filter_list_describe_misses(struct filter_list *list, struct buf *out)
{
	size_t count, misses = 0;
	const struct item *items = items_of(list, &count);

	for (size_t i = 0; i < count; i++) {
		if (was_met(list, &items[i]))
			continue;
		if (!misses++)
			buf_printf(out, "nothing matches %s %.100s", kinds[list->kind].option, items[i].text);
		else if (misses <= MAX_NAMED + 1)
			buf_printf(out, ",%.100s", misses <= MAX_NAMED ? items[i].text : "...");
	}
	if (misses)
		describe_values(list, out);
	return misses;
}
