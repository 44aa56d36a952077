#include "symbol/jit/exits.h"

#include "base/system/file.h"
#include "io/read/data_reader.h"
#include "task/mapping_path.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct pid_ends {
	struct buf times; /* one for each process */
	bool is_ending;	  /* the leader has exited, and other threads may follow */
};

void exits_free(struct exits *exits)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&exits->by_pid, &cursor));) {
		struct pid_ends *ends = slot->pointer;

		buf_free(&ends->times);
		free(ends);
	}
	map64_free(&exits->by_pid);
	buf_free(&exits->last_path);
	*exits = (struct exits){ 0 };
}

static struct pid_ends *ends_of(struct exits *exits, uint32_t pid, bool adds)
{
	struct map64_slot *slot = map64_find(&exits->by_pid, pid);

	if (slot || !adds)
		return slot ? slot->pointer : NULL;

	struct pid_ends *ends = calloc(1, sizeof(*ends));
	slot = ends ? map64_insert(&exits->by_pid, pid) : NULL;
	if (!slot) {
		free(ends);
		return NULL;
	}
	slot->pointer = ends;
	return ends;
}

static bool has_map(uint32_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%" PRIu32 ".map", pid);
	return access(path, F_OK) == 0;
}

static void learn_task(struct exits *exits, const struct record_task *task, uint64_t time_ns)
{
	const bool is_leader = task->pid == task->tid, is_exit = task->header.type == PERF_RECORD_EXIT;

	if (!time_ns || (!is_exit && (!is_leader || (task->header.misc & PERF_RECORD_MISC_FORK_EXEC))))
		return;

	struct pid_ends *ends = ends_of(exits, task->pid, is_leader && has_map(task->pid));
	if (!ends)
		return;
	/* A FORK ends the earlier process too, in case that one's EXIT was lost. */
	if (is_leader)
		buf_append_u64(&ends->times, time_ns);
	else if (ends->is_ending && ends->times.size)
		store_u64(ends->times.data + ends->times.size - sizeof(time_ns), time_ns);
	if (is_leader)
		ends->is_ending = is_exit;
}

static void learn(struct exits *exits, const struct data_record *record)
{
	const uint32_t type = record->header->type;
	const struct record_mmap2 *map = (const void *)record->header;

	exits->last_ns = max_u64(exits->last_ns, record->sample.time_ns);
	if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT)
		learn_task(exits, (const void *)record->header, record->sample.time_ns);
	else if (type == PERF_RECORD_MMAP2 && jitdump_pid_of(map->path))
		ends_of(exits, map->pid, true);
}

/* Returns false if it is not the file that follows those that have been read. */
static bool read_file(struct exits *exits, const char *path)
{
	struct data_reader *reader;
	struct data_record record;
	struct error err;
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || data_reader_open(&reader, path, &err) < 0)
		return false;

	const struct file_note *note = &data_reader_info(reader)->note;
	const bool follows =
		!exits->last_path.size || (note->run_id == exits->run_id && note->sequence == exits->last_sequence + 1);
	if (follows) {
		while (data_reader_next(reader, &record, &err) > 0)
			learn(exits, &record);
		exits->last_sequence = note->sequence + note->further_files;
		exits->has_no_more = !note->run_id || (note->run_flags & RUN_ENDS_HERE);
		exits->written_ns = ns_from_timespec(status.st_mtim);
		buf_truncate(&exits->last_path, 0);
		buf_printf(&exits->last_path, "%s", path);
	}
	data_reader_close(reader);
	return follows;
}

struct next_name {
	const char *last;
	size_t stem_length;
	char best[NAME_MAX + 1];
};

static void consider_name(void *context, const char *name)
{
	struct next_name *next = context;

	if (strncmp(name, next->last, next->stem_length) == 0 && strcmp(name, next->last) > 0 &&
	    (!next->best[0] || strcmp(name, next->best) < 0))
		snprintf(next->best, sizeof(next->best), "%s", name);
}

/* The names of rotated files end in a time stamp. */
static bool read_next_file(struct exits *exits)
{
	struct next_name next = { .last = file_name_of(buf_text(&exits->last_path)) };
	const char *dot = strrchr(next.last, '.');
	char folder[PATH_MAX];
	struct buf path = { 0 };

	if (!dot || file_folder_of(buf_text(&exits->last_path), folder) < 0)
		return false;
	next.stem_length = (size_t)(dot + 1 - next.last);

	int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0)
		file_list(fd, consider_name, &next);
	file_close(&fd);
	buf_printf(&path, "%s/%s", folder, next.best);

	const bool has_read = next.best[0] && read_file(exits, buf_text(&path));
	buf_free(&path);
	return has_read;
}

static uint64_t first_end(struct exits *exits, uint32_t pid, uint64_t time_ns)
{
	const struct pid_ends *ends = ends_of(exits, pid, false);
	uint64_t first_ns = TIME_NEVER;

	for (size_t at = 0; ends && at < ends->times.size; at += sizeof(uint64_t)) {
		if (load_u64(ends->times.data + at) > time_ns)
			first_ns = min_u64(first_ns, load_u64(ends->times.data + at));
	}
	return first_ns;
}

uint64_t exits_find(struct exits *exits, const struct origin *origin, uint32_t pid, uint64_t time_ns, uint64_t until_ns)
{
	const bool has_read = origin->is_by_fastrec ? origin->sequence >= exits->first_sequence &&
							      origin->sequence <= exits->last_sequence
						    : strcmp(buf_text(&origin->path), buf_text(&exits->last_path)) == 0;

	if (exits->run_id != origin->run_id || !exits->last_path.size || !has_read) {
		exits_free(exits);
		*exits = (struct exits){ .run_id = origin->run_id,
					 .first_sequence = origin->sequence,
					 .has_no_more = true,
					 .written_ns = origin->written_ns };
		read_file(exits, buf_text(&origin->path));
	}
	while (!exits->has_no_more && first_end(exits, pid, time_ns) == TIME_NEVER &&
	       origin_latest_ns(origin, exits->last_ns) < until_ns)
		if (!read_next_file(exits))
			exits->has_no_more = true;
	return first_end(exits, pid, time_ns);
}
