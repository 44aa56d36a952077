#include "symbol/identify.h"

#include "base/time/clock.h"
#include "io/read/data_reader.h"
#include "symbol/search.h"
#include "task/map_description.h"
#include "task/task_records.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define REMEDY "; give --symfs if you have the binary"

struct listed_path {
	struct build_id id;
	bool has_two_ids, has_two_inodes;
	union mapped_file_id inode; /* the first that was mapped, or zeros */
};

/* What this machine has for one inode at one path. */
struct local_file {
	bool is_found, is_path_taken;
	struct binary_id id;
	const char *limit;   /* that the file at the path is past, or NULL */
	uint64_t changed_ns; /* a mapping from before this wall-clock time had other contents */
	/* The file at the path has the listed id, and was there when the recording ended. So perf read it from that. */
	bool gave_listed_id;
};

void identify_free(struct identify *identify)
{
	dictionary_free_with_values(&identify->paths, free);
	dictionary_free_with_values(&identify->inodes, free);
	identities_free(&identify->packed);
	buf_free(&identify->scratch);
}

/* The key's value, which starts as zeros. NULL if out of memory. */
static void *value_of(struct identify *identify, struct dictionary_entry *entry, size_t size)
{
	if (entry && !entry->pointer)
		entry->pointer = calloc(1, size);
	identify->failed |= !entry || !entry->pointer;
	return entry ? entry->pointer : NULL;
}

static struct listed_path *find_path(const struct identify *identify, const char *path)
{
	const struct dictionary_entry *entry = dictionary_find(&identify->paths, path, strlen(path));

	return entry ? entry->pointer : NULL;
}

static void learn_id(struct identify *identify, const struct data_build_id *entry)
{
	struct listed_path *listed =
		value_of(identify, dictionary_add(&identify->paths, entry->path, strlen(entry->path)), sizeof(*listed));
	struct build_id id = { .size = entry->size };

	if (!listed)
		return;
	memcpy(id.bytes, entry->id, id.size);
	listed->has_two_ids |= listed->id.size && !build_id_matches(&listed->id, &id);
	listed->id = id;
}

const struct build_id *identify_listed(const struct identify *identify, const char *path)
{
	const struct listed_path *listed = find_path(identify, path);

	return listed && listed->id.size && !listed->has_two_ids ? &listed->id : NULL;
}

static void compare_machines(struct identify *identify)
{
	const struct data_info *info = identify->recording.info;
	const struct build_id *kernel = identify_listed(identify, KERNEL_TEXT_NAME);
	const char *host = data_info_text(info, FEATURE_HOSTNAME);
	struct utsname machine = { 0 };
	struct build_id running;

	if (identify->recording.pack)
		return;
	uname(&machine);
	identify->is_this_host = !*host || strcmp(machine.nodename, host) == 0;
	identify->is_this_kernel = kernel && build_id_from_kernel(KERNEL_TEXT_NAME, &running) == 0
					   ? build_id_matches(kernel, &running)
					   : strcmp(machine.release, data_info_text(info, FEATURE_OSRELEASE)) == 0;
}

void identify_follow(struct identify *identify, const struct recording *recording)
{
	struct data_cursor cursor = data_info_feature(recording->info, FEATURE_BUILD_ID);
	struct data_build_id entry;
	bool is_new = identify->recording.number != recording->number;

	if (is_new) {
		identify_free(identify);
		*identify = (struct identify){ .recording = *recording,
					       .clock = wall_time_of_recording(recording),
					       .failed = identify->failed };
		if (recording->pack)
			identities_read(&identify->packed, recording);
		identify->failed |= identify->packed.failed;
	}
	cursor_bytes(&cursor, identify->listed_bytes);
	identify->listed_bytes = recording->info->features[FEATURE_BUILD_ID].size;
	while (data_info_next_build_id(&cursor, &entry)) {
		if (entry.cpu_mode != PERF_RECORD_MISC_GUEST_KERNEL && entry.cpu_mode != PERF_RECORD_MISC_GUEST_USER)
			learn_id(identify, &entry);
		is_new |= is_kernel_text(entry.path);
	}
	if (is_new)
		compare_machines(identify);
}

/* A scan of /proc cannot know the generation, and gives 0. */
static void note_inode(struct listed_path *listed, const union mapped_file_id *file)
{
	const union mapped_file_id *first = &listed->inode;

	if (first->inode && file->inode &&
	    (first->inode != file->inode || first->major != file->major || first->minor != file->minor ||
	     (first->generation && file->generation && first->generation != file->generation)))
		listed->has_two_inodes = true;
	else if (file->inode && !first->generation)
		listed->inode = *file;
}

/* The second inode at a path may be mapped after the first one's samples. A pipe cannot be read ahead. */
static void scan_inodes(struct identify *identify)
{
	const char *path = identify->recording.path;
	struct data_reader *reader;
	struct map_description map;
	struct data_record record;
	struct stat status;
	struct error err;

	identify->has_scanned = true;
	if (!path || stat(path, &status) < 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) ||
	    data_reader_open(&reader, path, &err) < 0)
		return;
	while (data_reader_next(reader, &record, &err) > 0) {
		if (record.header->type != PERF_RECORD_MMAP2 || !map_describe(record.header, &map) ||
		    (map.misc & (PERF_RECORD_MISC_MMAP_BUILD_ID | PERF_RECORD_MISC_MMAP_DATA)))
			continue;

		struct listed_path *listed = find_path(identify, map.path);
		if (listed)
			note_inode(listed, &map.file);
	}
	data_reader_close(reader);
}

static bool has_two_inodes(struct identify *identify, const struct listed_path *listed)
{
	if (!listed->has_two_inodes && !identify->has_scanned)
		scan_inodes(identify);
	return listed->has_two_inodes;
}

/* `cp -p` sets mtime back, so ctime is the proof. But a new link changes that too, and perf makes one for its cache. */
static uint64_t changed_ns_of(int fd)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return TIME_NEVER;
	return ns_from_timespec(status.st_nlink == 1 ? status.st_ctim : status.st_mtim);
}

static void examine(const struct identify *identify, const struct task_mapping *mapping, int fd, bool is_at_path,
		    struct local_file *out)
{
	const struct build_id *listed = identify_listed(identify, mapping->path);
	struct elf_file file;

	out->is_path_taken |= is_at_path && fd >= 0;
	if (elf_file_adopt(&file, fd)) {
		out->limit = is_at_path ? file.limit : out->limit;
		return;
	}
	out->changed_ns = changed_ns_of(file.fd);
	if (is_at_path)
		out->gave_listed_id =
			listed && build_id_matches(listed, &file.id) && out->changed_ns <= identify->clock.end_ns;
	out->is_found = binary_id_confirm(&(struct binary_id){ .file = mapping->file }, file.fd) == 0 &&
			binary_id_read(file.fd, &mapping->file, &out->id) == 0;
	elf_file_close(&file);
}

/* NULL if out of memory. */
static const struct local_file *find_local(struct identify *identify, const struct task_mapping *mapping, uint32_t pid)
{
	const struct mapped_place place = { .tid = pid, .start = mapping->start, .end = mapping->end };
	const size_t known = identify->inodes.count;
	struct buf *key = &identify->scratch;

	buf_truncate(key, 0);
	buf_append(key, &mapping->file, sizeof(mapping->file));
	buf_append(key, mapping->path, strlen(mapping->path));

	struct local_file *local = value_of(
		identify, key->failed ? NULL : dictionary_add(&identify->inodes, key->data, key->size), sizeof(*local));
	if (!local || identify->inodes.count == known || !mapping->file.inode || !identify->is_this_host)
		return local;
	examine(identify, mapping, open_regular(mapping->path), true, local);
	for (unsigned int way = 0; way < SEARCH_PROCESS_WAYS && !local->is_found; way++)
		examine(identify, mapping, search_open_in_process(&place, mapping->path, way), false, local);
	return local;
}

static struct identity doubt(const char *text)
{
	return (struct identity){ .doubt = text };
}

static struct identity without_listed_id(const struct identify *identify, const struct task_mapping *mapping,
					 const struct local_file *local)
{
	if (local->is_found)
		return doubt("the file has changed since it was mapped" REMEDY);
	if (local->limit)
		return (struct identity){ .doubt = local->limit, .is_limit = true };
	if (!mapping->file.inode || !identify->is_this_host)
		return doubt("the recording has no build id for it" REMEDY);
	return doubt(local->is_path_taken ? "the file is not the one that was mapped" REMEDY
					  : "the file is not on this machine");
}

static struct identity by_listed_id(struct identify *identify, const struct listed_path *listed,
				    const struct local_file *local)
{
	if (listed->has_two_ids || has_two_inodes(identify, listed))
		return doubt("the recording has several files at this path, and no build id for each" REMEDY);
	/* Version 1 read ids only from the inodes that were mapped. */
	if (local->gave_listed_id && !identify->recording.info->by_fastrec)
		return doubt("perf took the build id from another file than the one that was mapped" REMEDY);
	return (struct identity){ .id = binary_id_of_build_id(&listed->id) };
}

static bool is_listed(const struct listed_path *listed, const struct binary_id *id)
{
	struct build_id key;

	return binary_id_key(id, &key) && build_id_matches(&key, &listed->id);
}

static struct identity as_packed(const struct identify *identify, const struct task_mapping *mapping, uint64_t time_ns)
{
	const struct build_id *id = identities_find(&identify->packed, mapping, time_ns);

	return id ? (struct identity){ .id = binary_id_of_build_id(id) }
		  : doubt("neither the recording nor its pack says which binary it is" REMEDY);
}

struct identity identify_file(struct identify *identify, const struct task_mapping *mapping, uint32_t pid,
			      uint64_t time_ns)
{
	const struct binary_id own = { mapping->file, mapping->has_build_id };
	struct build_id key;

	if (binary_id_key(&own, &key))
		return (struct identity){ .id = own, .is_recorded = true };
	if (identify->recording.pack)
		return as_packed(identify, mapping, time_ns);
	if (own.has_build_id)
		return doubt("the recorder could not read the file" REMEDY);

	const struct local_file *local = find_local(identify, mapping, pid);
	struct listed_path *listed = find_path(identify, mapping->path);
	if (!local)
		return doubt("memory ran out");
	if (listed)
		note_inode(listed, &mapping->file);

	const bool is_unchanged = local->is_found && local->changed_ns <= wall_time_at(&identify->clock, time_ns);
	if (is_unchanged &&
	    (!listed || listed->has_two_ids || is_listed(listed, &local->id) || has_two_inodes(identify, listed)))
		return (struct identity){ .id = local->id };
	return listed && listed->id.size ? by_listed_id(identify, listed, local)
					 : without_listed_id(identify, mapping, local);
}
