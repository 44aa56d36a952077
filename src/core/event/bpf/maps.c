#include "core/event/bpf/maps.h"

#ifdef HAVE_LIBBPF

#include "core/event/bpf/map_term.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <inttypes.h>

#define SHARED_OUTPUT "__bpf_stdout__"

struct setting {
	struct map_term term;
	struct bpf_map *map;
	const struct event_details *event; /* which, unlike the event itself, never moves */
};

static struct setting *first_setting(const struct object_maps *maps)
{
	return (struct setting *)(void *)maps->settings.data;
}

static size_t setting_count(const struct object_maps *maps)
{
	return maps->settings.size / sizeof(struct setting);
}

static bool is_output(const struct bpf_map *map)
{
	return bpf_map__type(map) == BPF_MAP_TYPE_PERF_EVENT_ARRAY;
}

static int refuse_unknown_map(const struct object_maps *maps, const char *name, struct error *err)
{
	struct buf names = { 0 };

	for (struct bpf_map *map = NULL; (map = bpf_object__next_map(maps->object, map));)
		buf_printf(&names, " %s", bpf_map__name(map));
	error_set_kind(err, ERROR_USAGE, -ENOENT, "%s has no map '%s'; it has%s", maps->path, name,
		       names.size ? buf_text(&names) : " none");
	buf_free(&names);
	return -ENOENT;
}

static int check_value(const struct setting *setting, struct error *err)
{
	const struct map_term *term = &setting->term;
	const uint32_t size = bpf_map__value_size(setting->map);
	const uint32_t entries = bpf_map__max_entries(setting->map);

	if (bpf_map__type(setting->map) != BPF_MAP_TYPE_ARRAY || (size != 1 && size != 2 && size != 4 && size != 8))
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "the map '%s' takes no value; only an array of 1, 2, 4 or 8-byte numbers does",
				      term->map);
	if (size < 8 && term->value >> 8 * size)
		return error_set_kind(err, ERROR_USAGE, -ERANGE,
				      "%" PRIu64 " does not fit the %" PRIu32
				      "-byte values of the map '%s'; give a smaller one",
				      term->value, size, term->map);
	if (map_term_last_index(term) >= entries)
		return error_set_kind(err, ERROR_USAGE, -ERANGE,
				      "the map '%s' has %" PRIu32 " entries; give indices below that", term->map,
				      entries);
	return 0;
}

static int keep(struct object_maps *maps, const struct setting *setting, struct error *err)
{
	buf_append(&maps->settings, setting, sizeof(*setting));
	return maps->settings.failed ? error_no_memory(err) : 0;
}

int maps_add_term(struct object_maps *maps, const struct event_term *term, struct error *err)
{
	struct setting setting = { 0 };

	if (map_term_parse(term, &setting.term, err) < 0)
		return err->code;
	setting.map = bpf_object__find_map_by_name(maps->object, setting.term.map);
	if (!setting.map)
		return refuse_unknown_map(maps, setting.term.map, err);
	if (setting.term.event[0] == '\0' && check_value(&setting, err) < 0)
		return err->code;
	if (setting.term.event[0] != '\0' && !is_output(setting.map))
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "the map '%s' takes no event; only a BPF_MAP_TYPE_PERF_EVENT_ARRAY does",
				      setting.term.map);
	return keep(maps, &setting, err);
}

static const struct event_details *find_output_event(const struct event_list *list, const char *name)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->events[i].cpu_wide && strcmp(list->events[i].name, name) == 0)
			return list->events[i].details;
	return NULL;
}

static bool has_setting(const struct object_maps *maps, const struct bpf_map *map)
{
	for (size_t i = 0; i < setting_count(maps); i++)
		if (first_setting(maps)[i].map == map)
			return true;
	return false;
}

static int add_own_event(struct object_maps *maps, struct bpf_map *map, struct event_list *list, struct error *err)
{
	const char *name = bpf_map__name(map);
	struct setting setting = { .map = map };

	if (strcmp(name, SHARED_OUTPUT) == 0)
		setting.event = find_output_event(list, name);
	if (!setting.event) {
		struct event *event = event_list_append(list, name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT, err);

		if (!event)
			return err->code;
		event->cpu_wide = true;
		event->attr.exclude_guest = 1;
		event->details->has_given_name = true;
		setting.event = event->details;
	}
	return keep(maps, &setting, err);
}

int maps_choose_events(struct object_maps *maps, struct event_list *list, struct error *err)
{
	const int cpu_count = libbpf_num_possible_cpus();

	for (size_t i = 0; i < setting_count(maps); i++) {
		struct setting *setting = &first_setting(maps)[i];
		const char *name = setting->term.event;

		if (name[0] != '\0' && !(setting->event = find_output_event(list, name)))
			return error_set_kind(
				err, ERROR_USAGE, -ENOENT,
				"no BPF output event is named '%s'; declare it with -e bpf-output/name=%s/", name,
				name);
	}
	for (struct bpf_map *map = NULL; (map = bpf_object__next_map(maps->object, map));) {
		if (!is_output(map))
			continue;
		if (!has_setting(maps, map) && add_own_event(maps, map, list, err) < 0)
			return err->code;

		/* An object written for a smaller machine would lose what the higher CPUs emit. */
		if (cpu_count > 0 && bpf_map__max_entries(map) < (uint32_t)cpu_count)
			bpf_map__set_max_entries(map, (uint32_t)cpu_count);
	}
	return 0;
}

static int store(const struct object_maps *maps, const struct bpf_map *map, uint32_t index, const void *value,
		 struct error *err)
{
	if (bpf_map_update_elem(bpf_map__fd(map), &index, value, BPF_ANY) == 0)
		return 0;
	return error_set(err, -errno, "cannot set entry %" PRIu32 " of the map '%s' in %s: %s", index,
			 bpf_map__name(map), maps->path, strerror(errno));
}

static int store_value(const struct object_maps *maps, const struct setting *setting, struct error *err)
{
	const size_t skipped = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 8 - bpf_map__value_size(setting->map) : 0;
	const uint8_t *low_bytes = (const uint8_t *)&setting->term.value + skipped;

	for (uint32_t index = 0; index < bpf_map__max_entries(setting->map); index++)
		if (map_term_covers(&setting->term, index) && store(maps, setting->map, index, low_bytes, err) < 0)
			return err->code;
	return 0;
}

int maps_store_values(const struct object_maps *maps, struct error *err)
{
	for (size_t i = 0; i < setting_count(maps); i++)
		if (!first_setting(maps)[i].event && store_value(maps, &first_setting(maps)[i], err) < 0)
			return err->code;
	return 0;
}

int maps_store_descriptor(const struct object_maps *maps, const struct event *event, uint32_t cpu, int fd,
			  struct error *err)
{
	for (size_t i = 0; i < setting_count(maps); i++) {
		const struct setting *setting = &first_setting(maps)[i];

		if (setting->event == event->details && map_term_covers(&setting->term, cpu) &&
		    store(maps, setting->map, cpu, &fd, err) < 0)
			return err->code;
	}
	return 0;
}

#endif
