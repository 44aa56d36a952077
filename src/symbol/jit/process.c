#include "symbol/jit/process.h"

#include "task/proc/task_file.h"
#include "task/scan.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PF_EXITING 0x4U
#define PF_FORKNOEXEC 0x40U
#define MAX_PID_LEVELS 33

/* Of /proc/PID/stat, numbered as in proc(5). */
enum {
	PARENT = 4,
	FLAGS = 9,
	THREADS = 20,
	START_TICKS = 22,
	START_CODE = 26,
	START_STACK = 28,
	FIELD_COUNT
};

struct stat_line {
	uint64_t fields[FIELD_COUNT];
	bool is_dead;
};

/* Returns how many there were. */
static size_t parse_numbers(const char *text, uint64_t *out, size_t most)
{
	size_t count = 0;

	for (char *end; text && count < most; text = end) {
		out[count] = strtoull(text, &end, 10);
		if (end == text)
			break;
		count++;
	}
	return count;
}

static const char *after(const struct buf *text, const char *key)
{
	const char *at = strstr(buf_text(text), key);

	return at ? at + strlen(key) : NULL;
}

static int read_stat(uint32_t pid, uint32_t tid, struct stat_line *out)
{
	struct buf text = { 0 };
	int rc = task_file_read(pid, tid, "stat", &text);
	const char *name_end = strrchr(buf_text(&text), ')');

	*out = (struct stat_line){ 0 };
	if (name_end && strlen(name_end) > strlen(") S") &&
	    parse_numbers(name_end + strlen(") S"), out->fields + PARENT, FIELD_COUNT - PARENT) == FIELD_COUNT - PARENT)
		out->is_dead = out->fields[FLAGS] & PF_EXITING;
	else if (rc == 0)
		rc = -ESRCH;
	buf_free(&text);
	return rc;
}

static uint64_t tick_ns(void)
{
	return NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
}

static uint64_t start_of(const struct stat_line *line)
{
	return line->fields[START_TICKS] * tick_ns();
}

static bool has_threads(const struct stat_line *leader)
{
	return !leader->is_dead || leader->fields[THREADS] > 1;
}

bool process_lives(uint32_t pid, uint64_t start_ns)
{
	struct stat_line leader;
	const int rc = read_stat(pid, pid, &leader);

	return rc == 0 ? start_of(&leader) == start_ns && has_threads(&leader) : rc != -ESRCH;
}

/* A leader that has exited has no root any more. */
static uint32_t other_thread(uint32_t pid)
{
	struct buf tids = { 0 };
	uint32_t tid = pid;

	scan_list_threads(pid, &tids);
	for (size_t at = 0; at < tids.size && tid == pid; at += sizeof(tid))
		tid = load_u32(tids.data + at);
	buf_free(&tids);
	return tid;
}

static uint32_t copied_pid_of(const struct stat_line *child)
{
	const uint32_t pid = (uint32_t)child->fields[PARENT];
	struct stat_line parent;

	/* An orphan's new parent has its code and stack elsewhere. The stack is 0 where it is hidden from us. */
	if (!(child->fields[FLAGS] & PF_FORKNOEXEC) || !child->fields[START_STACK] ||
	    read_stat(pid, pid, &parent) < 0 || parent.fields[START_STACK] != child->fields[START_STACK] ||
	    parent.fields[START_CODE] != child->fields[START_CODE])
		return 0;
	return pid;
}

static int read_status(uint32_t pid, struct process_facts *out)
{
	uint64_t uids[PROCESS_UIDS], pids[MAX_PID_LEVELS], group = 0;
	struct buf text = { 0 };
	int rc = task_file_read(pid, out->tid, "status", &text);
	const size_t levels = parse_numbers(after(&text, "\nNStgid:"), pids, MAX_PID_LEVELS);

	parse_numbers(after(&text, "\nTgid:"), &group, 1);
	out->inner_pid = levels ? (uint32_t)pids[levels - 1] : pid;
	if (group == pid && parse_numbers(after(&text, "\nUid:"), uids, PROCESS_UIDS) == PROCESS_UIDS) {
		for (size_t i = 0; i < PROCESS_UIDS; i++)
			out->uids[i] = (uint32_t)uids[i];
	} else if (rc == 0) {
		rc = -ESRCH;
	}
	buf_free(&text);
	return rc;
}

static uint64_t monotonic_offset_ns(uint32_t pid)
{
	uint64_t offset[2] = { 0 };
	struct buf text = { 0 };
	char path[48];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/timens_offsets", pid);
	if (file_read(path, &text) == 0)
		parse_numbers(after(&text, "monotonic"), offset, ARRAY_SIZE(offset));
	buf_free(&text);
	return offset[0] * NS_PER_S + offset[1];
}

int process_read(uint32_t pid, struct process_facts *out)
{
	struct stat_line leader;
	struct stat status;
	char path[48];
	const int rc = read_stat(pid, pid, &leader);

	if (rc < 0 || !has_threads(&leader))
		return rc < 0 ? rc : -ESRCH;
	*out = (struct process_facts){
		.tid = leader.is_dead ? other_thread(pid) : pid,
		.copied_pid = copied_pid_of(&leader),
		.start_ns = start_of(&leader),
		.tick_ns = tick_ns(),
		.monotonic_shift_ns = monotonic_offset_ns(pid) - monotonic_offset_ns((uint32_t)getpid()),
	};
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/ns/mnt", out->tid);
	if (stat(path, &status) == 0)
		out->mounts = status.st_ino;
	return read_status(pid, out);
}
