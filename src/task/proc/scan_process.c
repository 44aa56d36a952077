#include "task/proc/task_file.h"
#include "task/proc/thread_state.h"
#include "task/scan.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct process_scan {
	uint32_t pid;
	const struct scan_options *options;
	const struct record_sink *sink;
	struct proc_stat leader;
	struct buf tids;   /* empty if there is only the leader */
	struct buf maps;   /* the text */
	uint32_t maps_tid; /* the thread that it came from */
	struct buf scratch;
	int shortage; /* for which a part was left out; or 0 */
};

/* A part that cannot be read is no reason to withhold the others. */
static void leave_out(struct process_scan *scan, int code)
{
	scan->shortage = resource_error_or(code, scan->shortage);
}

static size_t thread_count(const struct process_scan *scan)
{
	return scan->tids.size / sizeof(uint32_t);
}

static uint32_t thread_at(const struct process_scan *scan, size_t index)
{
	return load_u32(scan->tids.data + index * sizeof(uint32_t));
}

static bool wants_maps(const struct process_scan *scan)
{
	return scan->options->maps && !scan->leader.is_kernel_thread;
}

/* A leader that has exited shows no mappings, while its threads still do. */
static int read_maps(struct process_scan *scan)
{
	scan->maps_tid = scan->pid;

	int rc = task_file_read(scan->pid, scan->pid, "maps", &scan->maps);
	if (rc == -ESRCH)
		return 0;
	for (size_t i = 0; i < thread_count(scan) && !scan->maps.size && !is_resource_error(rc); i++) {
		scan->maps_tid = thread_at(scan, i);
		rc = task_file_read(scan->pid, scan->maps_tid, "maps", &scan->maps);
	}
	return resource_error_or(rc, 0);
}

/* Returns 0, a shortage or -ESRCH. */
static int read_process(struct process_scan *scan)
{
	int rc = task_file_read_stat(scan->pid, scan->pid, &scan->scratch, &scan->leader);

	if (rc == 0 && scan->leader.thread_count > 1)
		rc = scan_list_threads(scan->pid, &scan->tids);
	if (rc == 0 && wants_maps(scan))
		rc = read_maps(scan);
	return rc;
}

static int emit_namespaces(struct process_scan *scan, const struct record_sink *sink)
{
	static const char *const names[] = {
		[NET_NS_INDEX] = "net",	  [UTS_NS_INDEX] = "uts", [IPC_NS_INDEX] = "ipc",	[PID_NS_INDEX] = "pid",
		[USER_NS_INDEX] = "user", [MNT_NS_INDEX] = "mnt", [CGROUP_NS_INDEX] = "cgroup",
	};
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t count;
		struct perf_ns_link_info links[ARRAY_SIZE(names)];
	} record = { .header.type = PERF_RECORD_NAMESPACES,
		     .pid = sink->trailer.pid,
		     .tid = sink->trailer.tid,
		     .count = ARRAY_SIZE(names) };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct stat status;
		char path[64];

		snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task/%" PRIu32 "/ns/%s", record.pid, record.tid,
			 names[i]);
		if (stat(path, &status) == 0)
			record.links[i] = (struct perf_ns_link_info){ .dev = status.st_dev, .ino = status.st_ino };
		else
			leave_out(scan, -errno);
	}
	return record_emit(sink, &record.header, sizeof(record), NULL);
}

static int emit_thread(struct process_scan *scan, uint32_t tid, const struct proc_stat *stat)
{
	const struct record_sink sink = sink_for_task(scan->sink, scan->pid, tid);
	int rc = 0;

	/* A leader's FORK wipes the mappings that a reader has. They are better than none, if none could be read. */
	if (tid != scan->pid)
		rc = emit_fork(&sink, scan->pid);
	else if (scan->maps.size || !wants_maps(scan))
		rc = emit_fork(&sink, stat->parent_pid);
	if (rc == 0)
		rc = emit_comm(&sink, 0, stat->name);
	if (rc == 0 && scan->options->namespaces)
		rc = emit_namespaces(scan, &sink);
	return rc;
}

static int emit_wanted(struct process_scan *scan, uint32_t tid, const struct proc_stat *stat)
{
	const struct record_sink sink = sink_for_task(scan->sink, scan->pid, tid);
	const int rc = scan->options->tasks ? emit_thread(scan, tid, stat) : 0;

	return rc == 0 && scan->options->states ? thread_state_emit(stat, scan->options, &scan->scratch, &sink) : rc;
}

static int emit_threads(struct process_scan *scan)
{
	int rc = emit_wanted(scan, scan->pid, &scan->leader);

	for (size_t i = 0; i < thread_count(scan) && rc == 0; i++) {
		const uint32_t tid = thread_at(scan, i);
		struct proc_stat stat;

		if (tid == scan->pid)
			continue;

		const int code = task_file_read_stat(scan->pid, tid, &scan->scratch, &stat);
		if (code == 0)
			rc = emit_wanted(scan, tid, &stat);
		else
			leave_out(scan, code);
	}
	return rc;
}

static int emit_map(struct process_scan *scan, const struct proc_map *map, const struct record_sink *sink)
{
	const bool is_code = map->protection & PROT_EXEC;

	if (!is_code && !(scan->options->data_maps && (map->protection & PROT_READ)))
		return 0;

	struct record_mmap2 record = {
		.header = { .type = PERF_RECORD_MMAP2,
			    .misc = PERF_RECORD_MISC_USER | (is_code ? 0 : PERF_RECORD_MISC_MMAP_DATA) },
		.pid = scan->pid,
		.tid = scan->maps_tid,
		.start = map->start,
		.length = map->end - map->start,
		.file_offset = map->file_offset,
		.file = { .major = map->major, .minor = map->minor, .inode = map->inode },
		.protection = map->protection,
		.flags = map->flags,
	};
	return record_emit(sink, &record.header, sizeof(record), map->path);
}

static int emit_process(struct process_scan *scan)
{
	const struct record_sink sink = sink_for_task(scan->sink, scan->pid, scan->pid);
	char *cursor = (char *)scan->maps.data;
	struct proc_map map;
	int rc = scan->options->tasks || scan->options->states ? emit_threads(scan) : 0;

	for (char *line; rc == 0 && (line = proc_next_line(&cursor));)
		if (proc_parse_map(line, &map))
			rc = emit_map(scan, &map, &sink);
	/* The kernel has sent a zombie's EXIT already. Without another, a task table would take it for alive. */
	if (rc == 0 && scan->options->tasks && scan->leader.is_dead)
		rc = emit_task_change(&sink, PERF_RECORD_EXIT, 0, scan->leader.parent_pid);
	return rc;
}

int scan_process(uint32_t pid, const struct scan_options *options, const struct record_sink *sink)
{
	struct process_scan scan = { .pid = pid, .options = options, .sink = sink };
	int rc = read_process(&scan);

	if (rc == 0)
		rc = emit_process(&scan);
	else if (rc == -ESRCH)
		rc = 0;
	buf_free(&scan.tids);
	buf_free(&scan.maps);
	buf_free(&scan.scratch);
	return rc ? rc : scan.shortage;
}

int scan_report_gone(const struct buf *pids, const struct record_sink *sink)
{
	int rc = 0;

	for (size_t at = 0; at < pids->size && rc == 0; at += sizeof(uint32_t)) {
		const uint32_t pid = load_u32(pids->data + at);
		const struct record_sink own = sink_for_task(sink, pid, pid);

		/* Signal 0 only asks. Unlike a read of /proc, it tells what is gone from what is hidden. */
		if (kill((pid_t)pid, 0) < 0 && errno == ESRCH)
			rc = emit_task_change(&own, PERF_RECORD_EXIT, EXIT_MISC_WHOLE_PROCESS, 0);
	}
	return rc;
}
