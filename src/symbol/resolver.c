#include "symbol/resolver.h"

#include "base/system/file.h"
#include "base/time/clock.h"
#include "symbol/demangler.h"
#include "symbol/elf_symbols.h"
#include "symbol/loader.h"
#include "symbol/tasks.h"
#include "task/mapping_path.h"
#include "unwind/sample.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCATION_CACHE_BITS 14
#define COMMAND_CACHE_SLOTS 256
#define MAX_SEARCHES 16 /* for one DSO, each through another process */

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

struct cached_source {
	size_t count;
	struct source_frame frames[];
};

struct resolver {
	struct notifier notifier;
	struct tasks tasks;
	struct demangler demangler;
	struct dso_set dsos;
	struct loader loader;
	struct jit_names *jit;
	struct dso *unmapped;
	struct stack_findings findings;
	struct unwinder *unwinder;	/* NULL until there is a stack dump */
	const struct unwind_arch *arch; /* of the sample that is being unwound */
	uint32_t unwound_pid;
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

int resolver_create(struct resolver **out, const struct resolver_config *config, struct error *err)
{
	const int rc = check_paths(config, err);

	if (rc < 0)
		return rc;

	struct resolver *resolver = calloc(1, sizeof(*resolver));
	if (resolver && tasks_init(&resolver->tasks, config->notifier) == 0 &&
	    jit_names_create(&resolver->jit, config->symfs) == 0)
		resolver->unmapped = dso_set_bare(&resolver->dsos, "[unknown]", "no known mapping holds the address");
	if (!resolver || !resolver->unmapped) {
		resolver_destroy(resolver);
		return error_no_memory(err);
	}
	resolver->notifier = config->notifier;
	resolver->loader = (struct loader){ .notifier = config->notifier,
					    .search = { .symfs = config->symfs, .servers.notifier = config->notifier },
					    .kallsyms.named_path = config->kallsyms };
	*out = resolver;
	return 0;
}

void resolver_destroy(struct resolver *resolver)
{
	if (!resolver)
		return;
	tasks_free(&resolver->tasks);
	loader_free(&resolver->loader);
	dso_set_free(&resolver->dsos);
	jit_names_destroy(resolver->jit);
	unwinder_destroy(resolver->unwinder);
	free(resolver);
}

int resolver_add_store(struct resolver *resolver, const char *folder)
{
	const int rc = stores_add(&resolver->loader.search.stores, folder);

	return rc > 0 ? jit_names_add_store(resolver->jit, folder) : rc;
}

void resolver_remember_use(struct resolver *resolver)
{
	resolver->dsos.notes_identities = true;
	jit_names_remember_use(resolver->jit);
}

void resolver_take_identities(struct resolver *resolver, struct buf *out)
{
	identities_write(&resolver->dsos.noted, out);
	identities_free(&resolver->dsos.noted);
}

int resolver_list_files(struct resolver *resolver, bool with_dwarf, binary_file_visitor *visit, void *context)
{
	return loader_list_files(&resolver->loader, with_dwarf, visit, context);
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
	if (tasks_at_start(&resolver->tasks, recording)) {
		if (tasks_begin(&resolver->tasks, recording) < 0)
			resolver->has_failed = true;
		jit_names_begin(resolver->jit, recording);
		dso_set_drop_jits(&resolver->dsos);
		resolver->now_ns = 0;
	}
	identify_follow(&resolver->dsos.identify, recording);
	resolver->has_failed |= resolver->dsos.identify.failed;
	resolver->user_generation++;
	resolver->kernel_generation++;
}

void resolver_forget_tasks(struct resolver *resolver)
{
	tasks_forget(&resolver->tasks);
	jit_names_forget(resolver->jit);
	resolver->dsos.identify.recording.number = 0;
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
		     identify_is_behind(&resolver->dsos.identify, recording)))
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

/* Turns a recorded address into the one that the binary's symbols use. */
static bool translate(const struct dso *dso, const struct task_mapping *mapping, uint64_t *address)
{
	const struct binary *binary = dso->binary;

	/* The kernel and its modules may have been loaded at other addresses than kallsyms gives. */
	if (dso->kind == DSO_KERNEL && binary->anchor && mapping->file_offset)
		*address += binary->anchor - mapping->file_offset;
	else if (dso->kind == DSO_MODULE && binary->anchor)
		*address += binary->anchor - mapping->start;
	else if (dso->kind == DSO_VDSO)
		return elf_address_of(&binary->segments, *address - mapping->start, address);
	else if (dso->kind == DSO_FILE)
		return elf_address_of(&binary->segments, *address - mapping->start + mapping->file_offset, address);
	return true;
}

/*
 * NULL if the DSO has none.
 * A file that one process did not lead to may be reached through another, which still runs.
 */
static struct binary *load(struct resolver *resolver, struct dso *dso, const struct task_mapping *mapping, uint32_t pid)
{
	const bool has_new_way = dso->kind == DSO_FILE && dso->id.size && !dso->is_refused && !dso->pack &&
				 dso->place.tid != pid && dso->searches < MAX_SEARCHES;

	if (dso->binary || dso->kind == DSO_BARE || (dso->searches && !has_new_way))
		return dso->binary;
	if (!dso->searches && resolver->dsos.identify.clock.has_offset)
		dso->mapped_ns = wall_time_at(&resolver->dsos.identify.clock,
					      mapping->mapped_ns ? mapping->mapped_ns : resolver->now_ns);
	dso->place = (struct mapped_place){ .tid = pid, .start = mapping->start, .end = mapping->end };
	resolver->has_failed |= !loader_load(&resolver->loader, dso);
	return dso->binary;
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
			notify(&resolver->notifier, NOTE_WARNING, "%s gets no symbols: %s", dso->name, dso->problem);
	}
}

static void name_place(struct resolver *resolver, const struct task_mapping *mapping, uint32_t pid, uint64_t address,
		       struct location *out)
{
	struct dso *dso = out->dso;

	if (mapping->is_symbol) {
		out->symbol = dso->name;
		out->offset = address - mapping->start;
		return;
	}
	if (dso_is_elf(dso))
		out->offset = address - mapping->start + mapping->file_offset;

	const struct binary *binary = load(resolver, dso, mapping, pid);
	if (!binary || !translate(dso, mapping, &address))
		return;
	if (dso_is_elf(dso))
		out->address = address;

	struct symbol *symbol = symbol_table_find(&binary->symbols, address);
	if (!symbol)
		return;
	if (!symbol->shown)
		symbol->shown = shown_name(resolver, dso, symbol_name(&binary->symbols, symbol));
	out->symbol = symbol->shown;
	out->offset = address - symbol->start;
}

/* Only to spare the loading of each library that lies next to JIT code. */
static bool is_named_as_library(const char *path)
{
	const char *suffix = strstr(file_name_of(path), ".so");

	return suffix && (!suffix[3] || suffix[3] == '.');
}

/* The DSO of a file's mapping, if that is a program with code at the address. The mapping is then moved there. */
static struct dso *program_at(struct resolver *resolver, struct task_mapping *mapping, uint32_t pid, uint64_t address)
{
	if (is_named_as_library(mapping->path))
		return NULL;

	struct dso *dso = dso_set_user(&resolver->dsos, mapping, pid, resolver->now_ns);
	const struct binary *binary = dso ? load(resolver, dso, mapping, pid) : NULL;
	resolver->has_failed |= !dso;
	return binary && binary->is_program && elf_move_to_code_at(&binary->segments, address, mapping) ? dso : NULL;
}

/*
 * Anonymous memory in the place of a program's code holds that code, moved to huge pages. In a library's place it may
 * as well be a JIT's, as no record tells that the library was unloaded. Replaces *mapping if it returns a DSO.
 */
static struct dso *find_moved_code(struct resolver *resolver, struct task_mapping *mapping, uint32_t pid,
				   uint64_t address)
{
	struct task_mapping file = *mapping;
	struct dso *dso = NULL;

	file.path = mapping->covered_path;
	if (file.path)
		dso = program_at(resolver, &file, pid, address);
	/* If it was moved before the recording, what is left of the program's code says where the rest was. */
	for (int above = 0; !dso && above < 2; above++) {
		if (map_set_find_code_beside(mapping->set, address, above, &file))
			dso = program_at(resolver, &file, pid, address);
	}
	if (dso)
		*mapping = file;
	return dso;
}

bool resolver_mapping(const struct resolver *resolver, uint32_t pid, uint64_t address, struct task_mapping *out)
{
	return task_table_find_user(resolver->tasks.table, pid, address, out) ||
	       task_table_find_kernel(resolver->tasks.table, address, out);
}

/* Returns the time up to which the location holds. out->dso is NULL if memory ran out. */
static uint64_t name_user_code(struct resolver *resolver, struct task_mapping *mapping, uint32_t pid, uint64_t address,
			       struct location *out)
{
	const struct jit_query query = { pid, mapping, address, resolver->now_ns };
	struct jit_answer jit;

	task_mapping_note_sample(mapping);
	if (!jit_names_find(resolver->jit, &query, &jit)) {
		out->dso = dso_set_user(&resolver->dsos, mapping, pid, resolver->now_ns);
	} else {
		out->dso = jit.name || !mapping->executable ? NULL : find_moved_code(resolver, mapping, pid, address);
		if (!out->dso)
			out->dso = dso_set_jit(&resolver->dsos, pid);
	}
	if (out->dso && out->dso->kind == DSO_JIT)
		name_jit_code(resolver, &jit, address, out);
	else if (out->dso)
		name_place(resolver, mapping, pid, address, out);
	return jit.last_ns;
}

/* Fills in *mapping if there is one, and sets *last_ns to the time up to which the location holds. */
static struct location look_up(struct resolver *resolver, uint16_t mode, uint32_t pid, uint64_t address,
			       struct task_mapping *mapping, uint64_t *last_ns)
{
	struct location location = { resolver->unmapped, NULL, address, NO_ADDRESS, mode, false };
	const bool is_unknown = mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN;

	*last_ns = TIME_NEVER;
	if ((mode == PERF_RECORD_MISC_USER || is_unknown) &&
	    task_table_find_user(resolver->tasks.table, pid, address, mapping)) {
		*last_ns = name_user_code(resolver, mapping, pid, address, &location);
	} else if ((mode == PERF_RECORD_MISC_KERNEL || is_unknown) &&
		   task_table_find_kernel(resolver->tasks.table, address, mapping)) {
		location.dso = dso_set_kernel(&resolver->dsos, mapping);
		if (location.dso)
			name_place(resolver, mapping, 0, address, &location);
	} else if (mode > PERF_RECORD_MISC_USER) {
		location.dso =
			dso_set_bare(&resolver->dsos, mode == PERF_RECORD_MISC_HYPERVISOR ? "[hypervisor]" : "[guest]",
				     "it is outside the recorded system");
	} else {
		return location;
	}
	if (!location.dso) {
		resolver->has_failed = true;
		location.dso = resolver->unmapped;
	}
	return location;
}

uint64_t resolver_generation(const struct resolver *resolver, uint16_t mode)
{
	return mode == PERF_RECORD_MISC_KERNEL ? resolver->kernel_generation : resolver->user_generation;
}

struct location resolver_locate(struct resolver *resolver, uint16_t mode, uint32_t pid, uint64_t address)
{
	const bool in_kernel = mode == PERF_RECORD_MISC_KERNEL;
	const uint64_t generation = resolver_generation(resolver, mode);
	const uint32_t owner = in_kernel ? 0 : pid;
	const uint64_t hash = (address ^ (uint64_t)owner << 32) * GOLDEN_RATIO;
	struct cached_location *slot = &resolver->locations[hash >> (64 - LOCATION_CACHE_BITS)];

	if (LIKELY(slot->address == address && slot->generation == generation && slot->pid == owner &&
		   slot->location.mode == mode && resolver->now_ns <= slot->last_ns))
		return slot->location;

	struct task_mapping mapping;
	uint64_t last_ns;
	struct location location = look_up(resolver, mode, pid, address, &mapping, &last_ns);
	location.is_lasting = last_ns == TIME_NEVER;
	*slot = (struct cached_location){ address, generation, last_ns, owner, location };
	return location;
}

static const char *keep_path(struct resolver *resolver, const struct dwarf_frame *frame)
{
	struct buf path = { 0 };

	if (!frame->file)
		return NULL;
	/* libdw has already put the folder before some names. */
	if (frame->file[0] != '/' && frame->folder && frame->folder[0] == '/')
		buf_printf(&path, "%.*s/", PATH_MAX, frame->folder);
	buf_printf(&path, "%.*s", PATH_MAX, frame->file);
	resolver->has_failed |= path.failed;

	const char *kept = keep_name(resolver, buf_text(&path));
	buf_free(&path);
	return kept;
}

/* NULL if out of memory. */
static struct cached_source *find_source(struct resolver *resolver, struct binary *binary, uint64_t address)
{
	struct dwarf_frame frames[DWARF_MAX_DEPTH];

	if (!binary->has_sought_source && !loader_load_source(&resolver->loader, binary))
		return NULL;

	const int found = binary->dwarf ? dwarf_source_find(binary->dwarf, address, frames) : 0;
	const size_t count = found > 0 ? (size_t)found : 1;
	struct cached_source *source = found < 0 ? NULL : malloc(sizeof(*source) + count * sizeof(source->frames[0]));
	if (!source)
		return NULL;
	if (!found) {
		frames[0] = (struct dwarf_frame){ 0 };
		if (binary->go_bytes.size && !go_table_line(&binary->go, address, &frames[0].file, &frames[0].line))
			frames[0] = (struct dwarf_frame){ 0 };
	}
	source->count = count;
	for (size_t i = 0; i < count; i++) {
		const char *function = frames[i].function ? frames[i].function : "[unknown]";

		source->frames[i] = (struct source_frame){
			.function = i + 1 < count ? shown_name(resolver, binary->dso, function) : NULL,
			.file = keep_path(resolver, &frames[i]),
			.line = frames[i].line,
		};
	}
	return source;
}

struct source resolver_source(struct resolver *resolver, const struct location *location)
{
	static const struct source_frame unknown = { 0 };
	struct binary *binary = location->dso->binary;

	if (location->address == NO_ADDRESS)
		return (struct source){ &unknown, 1 };

	struct map64_slot *slot = map64_insert(&binary->sources, location->address);
	if (slot && !slot->pointer)
		slot->pointer = find_source(resolver, binary, location->address);

	const struct cached_source *source = slot ? slot->pointer : NULL;
	resolver->has_failed |= !source;
	return source ? (struct source){ source->frames, source->count } : (struct source){ &unknown, 1 };
}

void resolver_preload_kernel(struct resolver *resolver)
{
	kallsyms_preload(&resolver->loader.kallsyms);
}

static struct unwind_code find_code(void *context, uint64_t address)
{
	struct resolver *resolver = context;
	struct task_mapping mapping;
	uint64_t last_ns;

	if (!task_table_find_user(resolver->tasks.table, resolver->unwound_pid, address, &mapping) ||
	    !mapping.executable)
		return (struct unwind_code){ .kind = CODE_NONE };

	const bool is_anonymous = path_is_anonymous(mapping.path),
		   may_be_generated = is_anonymous || path_is_shared_memory(mapping.path);
	const struct dso *dso =
		look_up(resolver, PERF_RECORD_MISC_USER, resolver->unwound_pid, address, &mapping, &last_ns).dso;
	struct binary *binary = dso_is_elf(dso) ? dso->binary : NULL;
	if (binary && !binary->has_sought_rules)
		loader_load_rules(&resolver->loader, binary, resolver->arch);
	return (struct unwind_code){ binary || (dso_is_elf(dso) && !may_be_generated) ? CODE_BINARY : CODE_GENERATED,
				     mapping.start,
				     mapping.end,
				     dso->kind == DSO_VDSO ? 0 : mapping.file_offset,
				     binary && binary->rules_arch == resolver->arch ? binary->rules : NULL,
				     is_anonymous };
}

struct unwind_result resolver_unwind(struct resolver *resolver, const struct data_record *record)
{
	const struct data_info *info = resolver->dsos.identify.recording.info;
	const struct unwind_process process = { find_code, resolver,
						resolver->user_generation << 32 | record->sample.pid, false };

	resolver->arch = info->swapped ? NULL : unwind_arch_named(data_info_text(info, FEATURE_ARCH));
	resolver->unwound_pid = record->sample.pid;
	if (resolver->arch && !resolver->unwinder && unwinder_create(&resolver->unwinder) < 0)
		resolver->has_failed = true;
	if (!resolver->arch || !resolver->unwinder)
		return (struct unwind_result){ .end = STACK_32_BIT };
	return sample_unwind(resolver->unwinder, resolver->arch, &record->event->attr, &record->sample, &process);
}

struct stack_findings *resolver_findings(struct resolver *resolver)
{
	return &resolver->findings;
}
