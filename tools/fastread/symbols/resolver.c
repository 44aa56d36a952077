#include "fastread/symbols/resolver.h"

#include "fastread/input/tasks.h"
#include "fastread/symbols/demangler.h"
#include "fastread/symbols/elf_symbols.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define LOCATION_CACHE_BITS 14
#define COMMAND_CACHE_SLOTS 256
#define JIT_REREAD_NS (100 * NS_PER_MS)
#define JIT_REREAD_SHARE 10 /* rereading maps takes one part in this many of the time, at most */

/* A slot holds as long as its generation is the current one. */
struct cached_location {
	uint64_t address, generation;
	uint32_t pid;
	struct location location;
};

struct cached_command {
	uint64_t generation;
	uint32_t pid, tid;
	const char *name;
};

struct resolver {
	struct stream *stream;
	struct tasks tasks;
	struct demangler demangler;
	struct image_set images;
	struct image_search search;
	struct image *unmapped;
	uint32_t file_number;
	size_t build_id_bytes;
	bool is_live, warned_of_mangling;
	uint64_t next_jit_read_ns;
	uint64_t user_generation, kernel_generation;
	struct cached_location locations[1 << LOCATION_CACHE_BITS];
	struct cached_command commands[COMMAND_CACHE_SLOTS];
};

static int check_places(const struct options *options, struct error *err)
{
	struct stat status;

	if (options->symfs && (stat(options->symfs, &status) < 0 || !S_ISDIR(status.st_mode)))
		return error_set(err, -ENOTDIR, "--symfs needs a directory, and %s is none", options->symfs);
	if (options->kallsyms && access(options->kallsyms, R_OK) < 0)
		return error_set(err, -errno, "cannot read %s for --kallsyms: %s", options->kallsyms, strerror(errno));
	return 0;
}

struct resolver *resolver_create(struct stream *stream)
{
	struct error err;

	if (check_places(stream->options, &err) < 0) {
		stream_fail(stream, &err);
		stream->stopped = true;
		return NULL;
	}

	struct resolver *resolver = calloc(1, sizeof(*resolver));
	if (resolver && tasks_init(&resolver->tasks) == 0)
		resolver->unmapped =
			image_set_bare(&resolver->images, "[unknown]", "no known mapping holds the address");
	if (!resolver || !resolver->unmapped) {
		resolver_destroy(resolver);
		stream_no_memory(stream);
		return NULL;
	}
	resolver->stream = stream;
	resolver->search =
		(struct image_search){ .symfs = stream->options->symfs, .kallsyms = stream->options->kallsyms };
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
	if (!resolver)
		return;
	tasks_free(&resolver->tasks);
	image_set_free(&resolver->images);
	image_search_free(&resolver->search);
	free(resolver);
}

const struct image_set *resolver_images(const struct resolver *resolver)
{
	return &resolver->images;
}

static void learn_input(struct resolver *resolver, const struct data_info *info)
{
	const size_t known_id_bytes =
		resolver->file_number == resolver->stream->file_number ? resolver->build_id_bytes : 0;
	struct utsname machine;

	if (tasks_at_opening(&resolver->tasks, resolver->stream))
		tasks_begin(&resolver->tasks, resolver->stream);
	resolver->file_number = resolver->stream->file_number;
	resolver->build_id_bytes = info->features[FEATURE_BUILD_ID].size;
	resolver->search.same_release =
		uname(&machine) == 0 && strcmp(machine.release, data_info_text(info, FEATURE_OSRELEASE)) == 0;
	image_set_learn_ids(&resolver->images, info, known_id_bytes);
	resolver->user_generation++;
	resolver->kernel_generation++;
}

void resolver_learn(struct resolver *resolver, const struct data_record *record)
{
	const struct data_info *info = resolver->stream->info;
	const uint32_t type = record->header->type;

	if (UNLIKELY(tasks_at_opening(&resolver->tasks, resolver->stream) ||
		     resolver->build_id_bytes != info->features[FEATURE_BUILD_ID].size))
		learn_input(resolver, info);
	if (LIKELY(type == PERF_RECORD_SAMPLE))
		return;
	tasks_learn(&resolver->tasks, resolver->stream, record);

	const bool is_map = type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2;
	resolver->user_generation += is_map || type == PERF_RECORD_COMM || type == PERF_RECORD_FORK;
	resolver->kernel_generation +=
		type == PERF_RECORD_KSYMBOL || (is_map && mode_of(record) != PERF_RECORD_MISC_USER);
}

static const char *keep_name(struct resolver *resolver, const char *name)
{
	const char *kept = dictionary_text(&resolver->images.names, name);

	if (resolver->images.names.failed)
		stream_no_memory(resolver->stream);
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

static const char *shown_name(struct resolver *resolver, const struct image *image, const char *name)
{
	struct buf text = { 0 };

	if (!demangle(&resolver->demangler, name, &text) && !resolver->warned_of_mangling) {
		resolver->warned_of_mangling = true;
		console_warn(resolver->stream->console,
			     "a name in %s takes more than %d KiB or %d ms to demangle; such names are left mangled",
			     image->name, (int)(DEMANGLER_MAX_BYTES / KIB), DEMANGLER_MAX_MS);
	}

	const char *shown = keep_name(resolver, text.failed ? name : buf_text(&text));
	buf_free(&text);
	return shown;
}

/* Turns a recorded address into the one that the image's symbols use. */
static bool translate(const struct image *image, const struct task_mapping *mapping, uint64_t *address)
{
	/* The kernel and its modules may have had other places then than in the listing. */
	if (image->kind == IMAGE_KERNEL && image->anchor && mapping->file_offset)
		*address += image->anchor - mapping->file_offset;
	else if (image->kind == IMAGE_MODULE && image->anchor)
		*address += image->anchor - mapping->start;
	else if (image->kind == IMAGE_VDSO)
		return elf_address_of(&image->segments, *address - mapping->start, address);
	else if (image->kind == IMAGE_FILE)
		return elf_address_of(&image->segments, *address - mapping->start + mapping->file_offset, address);
	return true;
}

static void load(struct resolver *resolver, struct image *image)
{
	const bool was_refused = image->is_refused;

	if (!image_load(image, &resolver->search))
		stream_no_memory(resolver->stream);
	if (image->is_refused && !was_refused)
		console_warn(resolver->stream->console, "%s gets no symbols: %s", image->name, image->problem);
}

static struct symbol *find_symbol(struct resolver *resolver, struct image *image, uint64_t address)
{
	struct symbol *symbol = symbol_table_find(&image->symbols, address);

	if (symbol || image->kind != IMAGE_JIT || !resolver->is_live)
		return symbol;

	const uint64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
	if (start_ns < resolver->next_jit_read_ns)
		return NULL;
	load(resolver, image);
	resolver->next_jit_read_ns =
		start_ns + max_u64(JIT_REREAD_NS, JIT_REREAD_SHARE * (clock_now_ns(CLOCK_MONOTONIC) - start_ns));
	return symbol_table_find(&image->symbols, address);
}

static void name_place(struct resolver *resolver, const struct task_mapping *mapping, uint64_t address,
		       struct location *out)
{
	struct image *image = out->image;

	if (mapping->is_symbol) {
		out->symbol = image->name;
		out->offset = address - mapping->start;
		return;
	}
	if (image->kind == IMAGE_FILE || image->kind == IMAGE_VDSO)
		out->offset = address - mapping->start + mapping->file_offset;
	if (!image->loaded)
		load(resolver, image);

	struct symbol *symbol = translate(image, mapping, &address) ? find_symbol(resolver, image, address) : NULL;
	if (!symbol)
		return;
	if (!symbol->shown)
		symbol->shown = shown_name(resolver, image, symbol_name(&image->symbols, symbol));
	out->symbol = symbol->shown;
	out->offset = address - symbol->start;
}

bool resolver_mapping(const struct resolver *resolver, uint32_t pid, uint64_t address, struct task_mapping *out)
{
	return task_table_find_user(resolver->tasks.table, pid, address, out) ||
	       task_table_find_kernel(resolver->tasks.table, address, out);
}

static struct location look_up(struct resolver *resolver, uint16_t mode, uint32_t pid, uint64_t address)
{
	struct location location = { .image = resolver->unmapped, .offset = address, .mode = mode };
	const bool is_unknown = mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN;
	struct task_mapping mapping;
	struct image *image;

	if ((mode == PERF_RECORD_MISC_USER || is_unknown) &&
	    task_table_find_user(resolver->tasks.table, pid, address, &mapping))
		image = image_set_mapped(&resolver->images, &mapping, false, pid);
	else if ((mode == PERF_RECORD_MISC_KERNEL || is_unknown) &&
		 task_table_find_kernel(resolver->tasks.table, address, &mapping))
		image = image_set_mapped(&resolver->images, &mapping, true, pid);
	else if (mode > PERF_RECORD_MISC_USER)
		image = image_set_bare(&resolver->images,
				       mode == PERF_RECORD_MISC_HYPERVISOR ? "[hypervisor]" : "[guest]",
				       "it is outside the recorded system");
	else
		return location;
	if (!image) {
		stream_no_memory(resolver->stream);
		return location;
	}
	location.image = image;
	if (mode <= PERF_RECORD_MISC_USER)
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
		   slot->location.mode == mode))
		return slot->location;

	const struct location location = look_up(resolver, mode, pid, address);
	if (location.symbol || location.image->kind != IMAGE_JIT)
		*slot = (struct cached_location){ address, generation, owner, location };
	return location;
}

void resolver_go_live(struct resolver *resolver, bool wants_kernel)
{
	resolver->is_live = true;
	if (wants_kernel && !resolver->search.kallsyms)
		image_read_kallsyms(&resolver->search);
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
