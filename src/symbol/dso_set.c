#include "symbol/dso_set.h"

#include "task/proc/text.h"

#include <inttypes.h>
#include <stdlib.h>

#define KERNEL_NAME "[kernel.kallsyms]"

static void free_with_values(struct dictionary *dictionary)
{
	struct dictionary_walk walk = { 0 };

	for (const struct entry *entry; (entry = dictionary_next(dictionary, &walk));)
		free(entry->pointer);
	dictionary_free(dictionary);
}

void dso_set_free(struct dso_set *set)
{
	struct dictionary_walk walk = { 0 };

	for (const struct entry *entry; (entry = dictionary_next(&set->dsos, &walk));) {
		if (entry->pointer)
			dso_free(entry->pointer);
	}
	free_with_values(&set->dsos);
	free_with_values(&set->recorded_ids);
	dictionary_free(&set->names);
	buf_free(&set->scratch);
}

void dso_set_learn_ids(struct dso_set *set, const struct data_info *info, size_t known_bytes)
{
	struct data_cursor cursor = data_info_feature(info, FEATURE_BUILD_ID);
	struct data_build_id listed;

	if (!known_bytes)
		free_with_values(&set->recorded_ids);
	cursor_bytes(&cursor, known_bytes);
	while (data_info_next_build_id(&cursor, &listed)) {
		if (listed.cpu_mode == PERF_RECORD_MISC_GUEST_KERNEL || listed.cpu_mode == PERF_RECORD_MISC_GUEST_USER)
			continue;

		struct entry *entry = dictionary_add(&set->recorded_ids, listed.path, strlen(listed.path));
		if (entry && !entry->pointer)
			entry->pointer = malloc(sizeof(struct build_id));
		if (!entry || !entry->pointer) {
			set->dsos.failed = true;
			return;
		}

		struct build_id *id = entry->pointer;
		*id = (struct build_id){ .size = listed.size };
		memcpy(id->bytes, listed.id, listed.size);
	}
}

static enum dso_kind kind_of(const struct task_mapping *mapping, bool in_kernel)
{
	if (mapping->is_symbol)
		return DSO_BARE;
	if (in_kernel)
		return is_kernel_text(mapping->path) ? DSO_KERNEL : DSO_MODULE;
	/* Below 4 GiB lies the vdso of a 32-bit process, which is another binary of the same name. */
	if (strcmp(mapping->path, "[vdso]") == 0 && (sizeof(void *) < 8 || mapping->start > UINT32_MAX))
		return DSO_VDSO;
	return mapping->path[0] == '/' ? DSO_FILE : DSO_BARE;
}

static struct build_id id_of(const struct dso_set *set, const struct task_mapping *mapping, enum dso_kind kind)
{
	const char *path = kind == DSO_KERNEL ? KERNEL_NAME : mapping->path;
	struct build_id id = { 0 };

	if (mapping->has_build_id && build_id_from_record(&mapping->file, &id))
		return id;

	const struct entry *entry = dictionary_find(&set->recorded_ids, path, strlen(path));
	return entry && entry->pointer ? *(const struct build_id *)entry->pointer : id;
}

/* The names are those of `perf report`. */
static const char *name_of(struct dso_set *set, const struct dso *dso)
{
	char module[MODULE_NAME_BYTES];

	buf_truncate(&set->scratch, 0);
	if (dso->kind == DSO_KERNEL)
		buf_printf(&set->scratch, KERNEL_NAME);
	else if (dso->kind == DSO_MODULE && module_name_of(dso->path, module))
		buf_printf(&set->scratch, "[%s]", module);
	else if (dso->kind == DSO_JIT)
		buf_printf(&set->scratch, "[JIT] tid %" PRIu32, dso->pid);
	else
		buf_printf(&set->scratch, "%s", dso->kind == DSO_FILE ? strrchr(dso->path, '/') + 1 : dso->path);
	return dictionary_text(&set->names, buf_text(&set->scratch));
}

static struct dso *find_or_add(struct dso_set *set, const struct dso *wanted)
{
	const bool is_jit = wanted->kind == DSO_JIT;

	buf_truncate(&set->scratch, 0);
	buf_append_u32(&set->scratch, wanted->kind);
	buf_append_u32(&set->scratch, is_jit ? wanted->pid : 0);
	buf_append(&set->scratch, &wanted->id, sizeof(wanted->id));
	buf_append(&set->scratch, wanted->path, is_jit ? 0 : strlen(wanted->path));

	struct entry *entry =
		set->scratch.failed ? NULL : dictionary_add(&set->dsos, set->scratch.data, set->scratch.size);
	if (entry && entry->pointer)
		return entry->pointer;

	struct dso *dso = entry ? malloc(sizeof(*dso)) : NULL;
	if (dso) {
		*dso = *wanted;
		dso->path = dictionary_text(&set->names, wanted->path);
		dso->name = name_of(set, wanted);
		entry->pointer = dso;
	}
	set->dsos.failed |= !dso || set->names.failed || set->scratch.failed;
	return set->dsos.failed ? NULL : dso;
}

struct dso *dso_set_mapped(struct dso_set *set, const struct task_mapping *mapping, bool in_kernel, uint32_t pid)
{
	const enum dso_kind kind = kind_of(mapping, in_kernel);
	const struct dso wanted = { .kind = kind, .path = mapping->path, .id = id_of(set, mapping, kind), .pid = pid };

	return find_or_add(set, &wanted);
}

struct dso *dso_set_jit(struct dso_set *set, uint32_t pid)
{
	const struct dso wanted = { .kind = DSO_JIT, .path = "//anon", .pid = pid };

	return find_or_add(set, &wanted);
}

struct dso *dso_set_bare(struct dso_set *set, const char *name, const char *problem)
{
	const struct dso wanted = { .kind = DSO_BARE, .path = name, .problem = problem };

	return find_or_add(set, &wanted);
}
