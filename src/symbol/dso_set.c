#include "symbol/dso_set.h"

#include "task/proc/modules.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct jit_dso {
	struct dso dso;
	_Alignas(8) char name[24]; /* as aligned as the names in a dictionary */
};

struct dso *dso_set_next(const struct dso_set *set, struct dso_walk *walk)
{
	for (const struct dictionary_entry *entry; (entry = dictionary_next(&set->dsos, &walk->dsos));) {
		if (entry->pointer)
			return entry->pointer;
	}

	const struct map64_slot *slot = map64_next(&set->jits, &walk->jits);
	return slot ? slot->pointer : NULL;
}

void dso_set_free(struct dso_set *set)
{
	struct dso_walk walk = { 0 };

	for (struct dso *dso; (dso = dso_set_next(set, &walk));)
		free(dso);
	dictionary_free(&set->dsos);
	map64_free(&set->jits);
	dictionary_free(&set->names);
	identify_free(&set->identify);
	identities_free(&set->noted);
	buf_free(&set->scratch);
}

/* The names are those of `perf report`. */
static const char *name_of(struct dso_set *set, const struct dso *dso)
{
	char module[MODULE_NAME_BYTES];

	buf_truncate(&set->scratch, 0);
	if (dso->kind == DSO_KERNEL)
		buf_printf(&set->scratch, KERNEL_TEXT_NAME);
	else if (dso->kind == DSO_MODULE && module_name_of(dso->path, module))
		buf_printf(&set->scratch, "[%s]", module);
	else
		buf_printf(&set->scratch, "%s", dso->kind == DSO_FILE ? strrchr(dso->path, '/') + 1 : dso->path);
	return dictionary_text(&set->names, buf_text(&set->scratch));
}

/* DSOs that differ in nothing else are told apart by `variant`. */
static struct dso *find_or_add(struct dso_set *set, const struct dso *wanted, uint64_t variant)
{
	struct {
		uint64_t variant, pack;
		struct build_id id;
		uint8_t kind, is_running, unused;
	} key = { variant, (uintptr_t)wanted->pack, wanted->id, (uint8_t)wanted->kind, wanted->is_running, 0 };

	buf_truncate(&set->scratch, 0);
	buf_append(&set->scratch, &key, sizeof(key));
	buf_append(&set->scratch, wanted->path, strlen(wanted->path));

	struct dictionary_entry *entry =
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

/* For a mapping that does not say which binary it holds. Returns the DSO. */
static struct dso *note(struct dso_set *set, const struct task_mapping *mapping, uint64_t time_ns, struct dso *dso)
{
	if (dso && set->notes_identities)
		identities_note(&set->noted, mapping, time_ns, dso);
	return dso;
}

/* For the kernel, a module or the vdso. */
static struct dso of_kernel(const struct dso_set *set, const struct task_mapping *mapping, enum dso_kind kind)
{
	const struct build_id *listed =
		identify_listed(&set->identify, kind == DSO_KERNEL ? KERNEL_TEXT_NAME : mapping->path);
	struct dso dso = { .kind = kind, .path = mapping->path, .pack = set->identify.recording.pack };

	if (!listed && dso.pack)
		listed = identities_find(&set->identify.packed, mapping, 0);
	if (!(mapping->has_build_id && build_id_from_record(&mapping->file, &dso.id)) && listed)
		dso.id = *listed;
	dso.identity = binary_id_of_build_id(&dso.id);
	dso.is_running = !dso.id.size && set->identify.is_this_kernel;
	return dso;
}

/* The same for what of_kernel() describes. */
static struct dso *note_unlisted(struct dso_set *set, const struct task_mapping *mapping, struct dso *dso)
{
	return dso && (!dso->id.size || dso->pack) ? note(set, mapping, 0, dso) : dso;
}

struct dso *dso_set_user(struct dso_set *set, const struct task_mapping *mapping, uint32_t pid, uint64_t now_ns)
{
	if (is_native_vdso(mapping->path, mapping->start)) {
		const struct dso vdso = of_kernel(set, mapping, DSO_VDSO);

		return note_unlisted(set, mapping, find_or_add(set, &vdso, 0));
	}
	if (mapping->path[0] != '/')
		return dso_set_bare(set, mapping->path, NULL);

	const uint64_t time_ns = mapping->mapped_ns ? mapping->mapped_ns : now_ns;
	const struct identity identity = identify_file(&set->identify, mapping, pid, time_ns);
	struct dso wanted = { .kind = DSO_FILE,
			      .path = mapping->path,
			      .identity = identity.id,
			      .place = { .tid = pid, .start = mapping->start, .end = mapping->end },
			      .pack = set->identify.recording.pack,
			      .problem = identity.doubt,
			      .is_refused = identity.is_limit };
	if (!identity.doubt)
		binary_id_key(&identity.id, &wanted.id);

	struct dso *dso = set->identify.failed ? NULL : find_or_add(set, &wanted, (uintptr_t)identity.doubt);
	return identity.is_recorded ? dso : note(set, mapping, time_ns, dso);
}

struct dso *dso_set_kernel(struct dso_set *set, const struct task_mapping *mapping)
{
	if (mapping->is_symbol)
		return dso_set_bare(set, mapping->path, NULL);

	const struct dso wanted = of_kernel(set, mapping, is_kernel_text(mapping->path) ? DSO_KERNEL : DSO_MODULE);
	/* fastrec lists no id for a module that had two. The one that is loaded now is then known by its address. */
	const bool needs_address = wanted.kind == DSO_MODULE && wanted.is_running &&
				   set->identify.recording.info->by_fastrec &&
				   identify_listed(&set->identify, KERNEL_TEXT_NAME);
	struct dso *dso = find_or_add(set, &wanted, needs_address ? mapping->start : 0);

	if (dso && needs_address && !dso->searches)
		dso->is_running = module_address_of(dso->path) == mapping->start;
	return note_unlisted(set, mapping, dso);
}

struct dso *dso_set_jit(struct dso_set *set, uint32_t pid)
{
	struct map64_slot *slot = map64_find(&set->jits, pid);

	if (slot)
		return slot->pointer;

	struct jit_dso *jit = malloc(sizeof(*jit));
	slot = jit ? map64_insert(&set->jits, pid) : NULL;
	if (!slot) {
		free(jit);
		return NULL;
	}
	jit->dso = (struct dso){ .kind = DSO_JIT, .path = "//anon", .name = jit->name, .place.tid = pid };
	snprintf(jit->name, sizeof(jit->name), "[JIT] tid %" PRIu32, pid);
	return slot->pointer = jit;
}

struct dso *dso_set_bare(struct dso_set *set, const char *name, const char *problem)
{
	const struct dso wanted = { .kind = DSO_BARE, .path = name, .problem = problem };

	return find_or_add(set, &wanted, 0);
}

void dso_set_drop_jits(struct dso_set *set)
{
	/* Backwards, as a removal moves the last slot. */
	for (size_t i = set->jits.count; i-- > 0;) {
		struct dso *dso = set->jits.slots[i].pointer;

		if (dso->is_kept || dso->unresolved_samples)
			continue;
		map64_remove(&set->jits, set->jits.slots[i].key);
		free(dso);
	}
}
