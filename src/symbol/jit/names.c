#include "symbol/jit/names.h"

#include "base/system/file.h"
#include "base/time/clock.h"
#include "symbol/jit/mapping.h"
#include "symbol/jit/perf_map.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define REREAD_NS (100 * NS_PER_MS)

struct process {
	struct perf_map map;
	const char *problem;
	bool exists, is_refused;
	uint64_t next_read_ns;
};

struct jit_names {
	const char *symfs;
	struct buf stores; /* paths, each with its NUL */
	struct map64 processes;
	uint64_t run_id, now_ns;
	bool is_live, remembers_use, has_failed;
};

int jit_names_create(struct jit_names **out, const char *symfs)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return -ENOMEM;
	(*out)->symfs = symfs;
	return 0;
}

int jit_names_add_store(struct jit_names *names, const char *folder)
{
	buf_append(&names->stores, folder, strlen(folder) + 1);
	return names->stores.failed ? -ENOMEM : 0;
}

void jit_names_destroy(struct jit_names *names)
{
	size_t cursor = 0;

	if (!names)
		return;
	for (const struct map64_slot *slot; (slot = map64_next(&names->processes, &cursor));) {
		struct process *process = slot->pointer;

		if (process)
			perf_map_free(&process->map);
		free(process);
	}
	map64_free(&names->processes);
	buf_free(&names->stores);
	free(names);
}

bool jit_names_has_failed(const struct jit_names *names)
{
	return names->has_failed;
}

void jit_names_begin(struct jit_names *names, const struct recording *recording)
{
	names->run_id = recording->info->note.run_id;
}

void jit_names_learn(struct jit_names *names, const struct recording *recording, const struct data_record *record)
{
	names->run_id = recording->info->note.run_id;
	names->now_ns = record->sample.time_ns;
}

void jit_names_go_live(struct jit_names *names)
{
	names->is_live = true;
}

static void read_map(struct process *process, uint32_t pid)
{
	char path[32], text[64 * KIB];
	struct stat status;

	snprintf(path, sizeof(path), "/tmp/perf-%" PRIu32 ".map", pid);

	int fd = file_open_entry(AT_FDCWD, path);
	process->exists = fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
	process->is_refused = process->exists && (uint64_t)status.st_size > PERF_MAP_MAX_BYTES;
	process->problem = !process->exists	 ? "the process wrote no /tmp/perf-PID.map"
			   : process->is_refused ? "its /tmp/perf-PID.map is larger than the limit of 512 MiB"
						 : NULL;
	if (!process->problem && (uint64_t)status.st_size != process->map.fed_bytes) {
		perf_map_free(&process->map);
		for (ssize_t got; (got = read(fd, text, sizeof(text))) > 0;)
			perf_map_feed(&process->map, text, (size_t)got);
		perf_map_flush(&process->map);
	}
	file_close(&fd);
}

bool jit_names_find(struct jit_names *names, const struct jit_query *query, struct jit_answer *out)
{
	const bool is_anonymous = path_is_anonymous(query->mapping->path);
	uint64_t next_ns;

	*out = (struct jit_answer){ .last_ns = TIME_NEVER };
	if (!is_anonymous && !path_is_shared_memory(query->mapping->path))
		return false;

	struct map64_slot *slot = map64_insert(&names->processes, query->pid);
	if (slot && !slot->pointer)
		slot->pointer = calloc(1, sizeof(struct process));
	if (!slot || !slot->pointer) {
		names->has_failed = true;
		return is_anonymous;
	}

	struct process *process = slot->pointer;
	if (query->time_ns >= process->next_read_ns) {
		read_map(process, query->pid);
		process->next_read_ns = names->is_live ? query->time_ns + REREAD_NS : TIME_NEVER;
	}
	names->has_failed |= process->map.codes.failed;

	struct code *code = code_map_find(&process->map.codes, query->address, TIME_NEVER, &next_ns);
	*out = (struct jit_answer){ .problem = process->problem,
				    .is_refused = process->is_refused,
				    .last_ns = process->next_read_ns - 1 };
	if (code) {
		out->name = code_name(&process->map.codes, code);
		out->shown = &code->shown;
		out->start = code->start;
	}
	return is_anonymous || process->exists;
}

void jit_names_remember_use(struct jit_names *names)
{
	names->remembers_use = true;
}

int jit_names_list_used(struct jit_names *names, jit_item_visitor *visit, void *context)
{
	struct buf text = { 0 };
	size_t cursor = 0;
	int rc = 0;

	for (const struct map64_slot *slot; rc == 0 && (slot = map64_next(&names->processes, &cursor));) {
		const struct process *process = slot->pointer;
		char path[64];

		if (!process || process->problem)
			continue;
		snprintf(path, sizeof(path), "/tmp/perf-%" PRIu64 ".map", slot->key);
		buf_truncate(&text, 0);
		rc = file_read(path, &text);
		snprintf(path, sizeof(path), ".fastrec/jit/%016" PRIx64 "/%" PRIu64 ".map", names->run_id, slot->key);
		if (rc == 0)
			rc = visit(context, path, text.data, text.size);
	}
	buf_free(&text);
	return rc;
}
