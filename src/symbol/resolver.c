#include "symbol/resolver.h"

#include "base/time/clock.h"
#include "symbol/demangler.h"
#include "symbol/elf_symbols.h"
#include "symbol/loader.h"
#include "symbol/tasks.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define LOCATION_CACHE_BITS 14
#define COMMAND_CACHE_SLOTS 256

/* A slot is valid while `generation` equals the resolver's user_generation or kernel_generation, up to last_ns. */
struct cached_location {
	uint64_t address, generation, last_ns;
	uint32_t pid;
	struct location location;
};

struct cached_command {
	uint64_t generation;
	uint32_t pid, tid;
	const char *name;
};

struct resolver {
	struct notifier notifier;
	struct tasks tasks;
	struct demangler demangler;
	struct dso_set dsos;
	struct loader loader;
	struct jit_names *jit;
	struct dso *unmapped;
	size_t build_id_bytes;
	bool warned_of_mangling, has_failed;
	uint64_t now_ns; /* of the last record that had a time */
	uint64_t user_generation, kernel_generation;
	struct cached_location locations[1 << LOCATION_CACHE_BITS];
	struct cached_command commands[COMMAND_CACHE_SLOTS];
};

static int check_paths(const struct resolver_config *config, struct error *err)
{
	struct stat status;

	if (config->symfs && (stat(config->symfs, &status) < 0 || !S_ISDIR(status.st_mode)))
		return error_set(err, -ENOTDIR, "--symfs needs a directory, and %s is none", config->symfs);
	if (config->kallsyms && access(config->kallsyms, R_OK) < 0)
		return error_set(err, -errno, "cannot read %s for --kallsyms: %s", config->kallsyms, strerror(errno));
	return 0;
}

static int create_jit_names(struct resolver *resolver, const char *symfs)
{
	const char *home = getenv("HOME");
	struct buf store = { 0 };
	int rc = jit_names_create(&resolver->jit, symfs);

	if (rc < 0 || !home)
		return rc;
	buf_printf(&store, "%s/.debug", home);
	rc = store.failed ? -ENOMEM : jit_names_add_store(resolver->jit, buf_text(&store));
	buf_free(&store);
	return rc;
}

int resolver_create(struct resolver **out, const struct resolver_config *config, struct error *err)
{
	const int rc = check_paths(config, err);

	if (rc < 0)
		return rc;

	struct resolver *resolver = calloc(1, sizeof(*resolver));
	if (resolver && tasks_init(&resolver->tasks, config->notifier) == 0 &&
	    create_jit_names(resolver, config->symfs) == 0)
		resolver->unmapped = dso_set_bare(&resolver->dsos, "[unknown]", "no known mapping holds the address");
	if (!resolver || !resolver->unmapped) {
		resolver_destroy(resolver);
		return error_no_memory(err);
	}
	resolver->notifier = config->notifier;
	resolver->loader = (struct loader){ .symfs = config->symfs, .kallsyms.named_path = config->kallsyms };
	*out = resolver;
	return 0;
}

void resolver_destroy(struct resolver *resolver)
{
	if (!resolver)
		return;
	tasks_free(&resolver->tasks);
	dso_set_free(&resolver->dsos);
	loader_free(&resolver->loader);
	jit_names_destroy(resolver->jit);
	free(resolver);
}

const struct dso_set *resolver_dsos(const struct resolver *resolver)
{
	return &resolver->dsos;
}

struct jit_names *resolver_jit_names(const struct resolver *resolver)
{
	return resolver->jit;
}

bool resolver_has_failed(const struct resolver *resolver)
{
	return resolver->has_failed || jit_names_has_failed(resolver->jit);
}

static void learn_recording(struct resolver *resolver, const struct recording *recording)
{
	const struct data_info *info = recording->info;
	const size_t known_id_bytes =
		resolver->tasks.recording_number == recording->number ? resolver->build_id_bytes : 0;
	struct utsname machine;

	if (tasks_at_start(&resolver->tasks, recording)) {
		if (tasks_begin(&resolver->tasks, recording) < 0)
			resolver->has_failed = true;
		jit_names_begin(resolver->jit, recording);
		resolver->now_ns = 0;
	}
	resolver->build_id_bytes = info->features[FEATURE_BUILD_ID].size;
	resolver->loader.same_release =
		uname(&machine) == 0 && strcmp(machine.release, data_info_text(info, FEATURE_OSRELEASE)) == 0;
	dso_set_learn_ids(&resolver->dsos, info, known_id_bytes);
	resolver->user_generation++;
	resolver->kernel_generation++;
}

static void learn_time(struct resolver *resolver, uint64_t time_ns)
{
	/* A cached name of JIT code may not hold for a late record. */
	if (UNLIKELY(time_ns < resolver->now_ns)) {
		if (!time_ns)
			return;
		resolver->user_generation++;
	}
	resolver->now_ns = time_ns;
}

void resolver_learn(struct resolver *resolver, const struct recording *recording, const struct data_record *record)
{
	const uint32_t type = record->header->type;

	if (UNLIKELY(tasks_at_start(&resolver->tasks, recording) ||
		     resolver->build_id_bytes != recording->info->features[FEATURE_BUILD_ID].size))
		learn_recording(resolver, recording);
	learn_time(resolver, record->sample.time_ns);
	if (LIKELY(type == PERF_RECORD_SAMPLE))
		return;
	jit_names_learn(resolver->jit, recording, record);
	if (tasks_learn(&resolver->tasks, recording, record) < 0)
		resolver->has_failed = true;

	const bool is_map = type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2;
	resolver->user_generation += is_map || type == PERF_RECORD_COMM || type == PERF_RECORD_FORK;
	resolver->kernel_generation +=
		type == PERF_RECORD_KSYMBOL || (is_map && mode_of(record) != PERF_RECORD_MISC_USER);
}

static const char *keep_name(struct resolver *resolver, const char *name)
{
	const char *kept = dictionary_text(&resolver->dsos.names, name);

	if (resolver->dsos.names.failed)
		resolver->has_failed = true;
	return kept;
}

bool resolver_knows(const struct resolver *resolver, uint32_t pid, uint32_t tid)
{
	return pid == UINT32_MAX || tid == UINT32_MAX || task_table_name(resolver->tasks.table, pid, tid);
}

const char *resolver_command(struct resolver *resolver, uint32_t pid, uint32_t tid)
{
	struct cached_command *slot = &resolver->commands[tid % COMMAND_CACHE_SLOTS];
	char unknown[16];

	if (LIKELY(slot->generation == resolver->user_generation && slot->pid == pid && slot->tid == tid))
		return slot->name;

	const char *name = task_table_name(resolver->tasks.table, pid, tid);
	if (!name)
		snprintf(unknown, sizeof(unknown), ":%" PRId32, (int32_t)tid);
	*slot = (struct cached_command){ resolver->user_generation, pid, tid,
					 keep_name(resolver, name ? name : unknown) };
	return slot->name;
}

static const char *shown_name(struct resolver *resolver, const struct dso *dso, const char *name)
{
	struct buf text = { 0 };

	if (!demangle(&resolver->demangler, name, &text) && !resolver->warned_of_mangling) {
		resolver->warned_of_mangling = true;
		notify(&resolver->notifier, NOTE_WARNING,
		       "a name in %s takes more than %d KiB or %d ms to demangle; such names are left mangled",
		       dso->name, (int)(DEMANGLER_MAX_BYTES / KIB), DEMANGLER_MAX_MS);
	}

	const char *shown = keep_name(resolver, text.failed ? name : buf_text(&text));
	buf_free(&text);
	return shown;
}

/* Turns a recorded address into the one that the DSO's symbols use. */
static bool translate(const struct dso *dso, const struct task_mapping *mapping, uint64_t *address)
{
	/* The kernel and its modules may have been loaded at other addresses than kallsyms gives. */
	if (dso->kind == DSO_KERNEL && dso->anchor && mapping->file_offset)
		*address += dso->anchor - mapping->file_offset;
	else if (dso->kind == DSO_MODULE && dso->anchor)
		*address += dso->anchor - mapping->start;
	else if (dso->kind == DSO_VDSO)
		return elf_address_of(&dso->segments, *address - mapping->start, address);
	else if (dso->kind == DSO_FILE)
		return elf_address_of(&dso->segments, *address - mapping->start + mapping->file_offset, address);
	return true;
}

static void warn_of_refusal(const struct resolver *resolver, const struct dso *dso)
{
	notify(&resolver->notifier, NOTE_WARNING, "%s gets no symbols: %s", dso->name, dso->problem);
}

static void load(struct resolver *resolver, struct dso *dso)
{
	if (!loader_load(&resolver->loader, dso))
		resolver->has_failed = true;
	if (dso->is_refused)
		warn_of_refusal(resolver, dso);
}

static void name_jit_code(struct resolver *resolver, const struct jit_answer *answer, uint64_t address,
			  struct location *out)
{
	struct dso *dso = out->dso;

	if (answer->name) {
		if (!*answer->shown)
			*answer->shown = shown_name(resolver, dso, answer->name);
		out->symbol = *answer->shown;
		out->offset = address - answer->start;
	} else if (answer->problem && !dso->is_refused) {
		dso->problem = answer->problem;
		dso->is_refused = answer->is_refused;
		if (dso->is_refused)
			warn_of_refusal(resolver, dso);
	}
}

static void name_place(struct resolver *resolver, const struct task_mapping *mapping, uint64_t address,
		       struct location *out)
{
	struct dso *dso = out->dso;

	if (mapping->is_symbol) {
		out->symbol = dso->name;
		out->offset = address - mapping->start;
		return;
	}
	if (dso->kind == DSO_FILE || dso->kind == DSO_VDSO)
		out->offset = address - mapping->start + mapping->file_offset;
	if (!dso->loaded)
		load(resolver, dso);

	struct symbol *symbol = translate(dso, mapping, &address) ? symbol_table_find(&dso->symbols, address) : NULL;
	if (!symbol)
		return;
	if (!symbol->shown)
		symbol->shown = shown_name(resolver, dso, symbol_name(&dso->symbols, symbol));
	out->symbol = symbol->shown;
	out->offset = address - symbol->start;
}

bool resolver_mapping(const struct resolver *resolver, uint32_t pid, uint64_t address, struct task_mapping *out)
{
	return task_table_find_user(resolver->tasks.table, pid, address, out) ||
	       task_table_find_kernel(resolver->tasks.table, address, out);
}

/* Sets *last_ns to the time up to which the location holds. */
static struct location look_up(struct resolver *resolver, uint16_t mode, uint32_t pid, uint64_t address,
			       uint64_t *last_ns)
{
	struct location location = { .dso = resolver->unmapped, .offset = address, .mode = mode };
	const bool is_unknown = mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN;
	struct task_mapping mapping;
	struct jit_answer jit;
	bool is_jit = false;
	struct dso *dso;

	*last_ns = TIME_NEVER;
	if ((mode == PERF_RECORD_MISC_USER || is_unknown) &&
	    task_table_find_user(resolver->tasks.table, pid, address, &mapping)) {
		const struct jit_query query = { pid, &mapping, address, resolver->now_ns };

		is_jit = jit_names_find(resolver->jit, &query, &jit);
		dso = is_jit ? dso_set_jit(&resolver->dsos, pid)
			     : dso_set_mapped(&resolver->dsos, &mapping, false, pid);
		*last_ns = jit.last_ns;
	} else if ((mode == PERF_RECORD_MISC_KERNEL || is_unknown) &&
		   task_table_find_kernel(resolver->tasks.table, address, &mapping)) {
		dso = dso_set_mapped(&resolver->dsos, &mapping, true, pid);
	} else if (mode > PERF_RECORD_MISC_USER) {
		dso = dso_set_bare(&resolver->dsos, mode == PERF_RECORD_MISC_HYPERVISOR ? "[hypervisor]" : "[guest]",
				   "it is outside the recorded system");
	} else {
		return location;
	}
	if (!dso) {
		resolver->has_failed = true;
		return location;
	}
	location.dso = dso;
	if (is_jit)
		name_jit_code(resolver, &jit, address, &location);
	else if (mode <= PERF_RECORD_MISC_USER)
		name_place(resolver, &mapping, address, &location);
	return location;
}

struct location resolver_locate(struct resolver *resolver, uint16_t mode, uint32_t pid, uint64_t address)
{
	const bool in_kernel = mode == PERF_RECORD_MISC_KERNEL;
	const uint64_t generation = in_kernel ? resolver->kernel_generation : resolver->user_generation;
	const uint32_t owner = in_kernel ? 0 : pid;
	const uint64_t hash = (address ^ (uint64_t)owner << 32) * GOLDEN_RATIO;
	struct cached_location *slot = &resolver->locations[hash >> (64 - LOCATION_CACHE_BITS)];

	if (LIKELY(slot->address == address && slot->generation == generation && slot->pid == owner &&
		   slot->location.mode == mode && resolver->now_ns <= slot->last_ns))
		return slot->location;

	uint64_t last_ns;
	const struct location location = look_up(resolver, mode, pid, address, &last_ns);
	*slot = (struct cached_location){ address, generation, last_ns, owner, location };
	return location;
}

void resolver_go_live(struct resolver *resolver, bool wants_kernel)
{
	jit_names_go_live(resolver->jit);
	if (wants_kernel)
		kallsyms_preload(&resolver->loader.kallsyms);
}

static uint16_t mode_after(uint64_t marker)
{
	switch (marker) {
	case PERF_CONTEXT_KERNEL:
		return PERF_RECORD_MISC_KERNEL;
	case PERF_CONTEXT_USER:
		return PERF_RECORD_MISC_USER;
	case PERF_CONTEXT_HV:
		return PERF_RECORD_MISC_HYPERVISOR;
	case PERF_CONTEXT_GUEST_KERNEL:
		return PERF_RECORD_MISC_GUEST_KERNEL;
	case PERF_CONTEXT_GUEST:
	case PERF_CONTEXT_GUEST_USER:
		return PERF_RECORD_MISC_GUEST_USER;
	default:
		return PERF_RECORD_MISC_CPUMODE_UNKNOWN;
	}
}

bool resolver_next_frame(struct resolver *resolver, struct frame_walk *walk, struct location *out)
{
	const struct sample *sample = &walk->record->sample;

	while (walk->next < sample->callchain_count) {
		const uint64_t address = load_u64(sample->callchain + 8 * walk->next++);

		if (address >= (uint64_t)PERF_CONTEXT_MAX) {
			walk->next += address == CONTEXT_USER_DEFERRED;
			walk->mode = mode_after(address);
			walk->frames_in_mode = 0;
			continue;
		}
		/* A return address may lie past the end of a caller whose last instruction is the call. */
		const uint64_t back = walk->frames_in_mode++ && walk->mode == PERF_RECORD_MISC_USER && address;
		*out = resolver_locate(resolver, walk->mode, sample->pid, address - back);
		out->offset += back;
		walk->frames++;
		return true;
	}
	if (walk->frames || walk->chain_only)
		return false;
	walk->chain_only = true;
	*out = resolver_locate(resolver, mode_of(walk->record), sample->pid, sample->ip);
	return true;
}
