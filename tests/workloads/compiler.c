/*
 * compiler - a JIT compiler that does what each line of its input says, and then prints "done PID".
 *
 * Its code is at the same address in every process, in numbered slots.
 *
 *   map anon|memfd        makes the slots
 *   name SLOT NAME        appends to its perf map
 *   rewrite SLOT NAME     empties that first
 *   dump CLOCK            starts ./jit-PID.dump with the times of monotonic, realtime or a clock of its own
 *   load SLOT NAME        appends to that
 *   move SLOT SLOT
 *   run SLOT              uses 20 ms of CPU time there
 *   fork [PID]            goes on in a child, and in the parent when that has exited
 *   detach                goes on in a child, while the parent exits
 *   stay                  goes on in a child, while the parent waits for the end of the input
 *   exec, exit
 *   tmp                   mounts a /tmp of its own
 *   hang                  mounts one that never answers
 *   user UID
 */
#include "workload.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define BASE UINT64_C(0x2000000000)
#define SLOT_BYTES UINT64_C(64)
#define ALL_BYTES 4096
#define RUN_NS 20000000

/* Counts its argument down to 0. */
#if defined(__aarch64__)
static const uint32_t code[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 }; /* subs x0, x0, 1; b.ne; ret */
#else
static const uint8_t code[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 }; /* dec rdi; jnz; ret */
#endif

struct dump {
	int fd;
	clockid_t clock;
	uint64_t shift_ns;
};

static uint64_t address_of(const char *slot)
{
	return BASE + workload_number(slot) * SLOT_BYTES;
}

static void make_slots(const char *kind)
{
	const int fd = strcmp(kind, "memfd") == 0 ? memfd_create("code", MFD_CLOEXEC) : -1;
	const int flags = MAP_FIXED | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED);
	char *const base = (char *)BASE;

	workload_must(fd < 0 || ftruncate(fd, ALL_BYTES) == 0, "ftruncate");
	workload_must(mmap(base, ALL_BYTES, PROT_READ | PROT_EXEC | (fd < 0 ? PROT_WRITE : 0), flags, fd, 0) == base,
		      "mmap");

	char *writable = fd < 0 ? base : mmap(NULL, ALL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	workload_must(writable != MAP_FAILED, "mmap");
	for (size_t at = 0; at < ALL_BYTES; at += SLOT_BYTES)
		memcpy(writable + at, code, sizeof(code));
	__builtin___clear_cache(base, base + ALL_BYTES);
}

static void add_name(const char *slot, const char *name, int flags)
{
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	const int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | flags, 0644);
	workload_must(fd >= 0, path);
	dprintf(fd, "%" PRIx64 " %" PRIx64 " %s\n", address_of(slot), SLOT_BYTES, name);
	close(fd);
}

static uint64_t time_of(const struct dump *dump)
{
	return workload_clock_ns(dump->clock) + dump->shift_ns;
}

static void start_dump(struct dump *dump, const char *clock)
{
	const uint32_t start[] = { 0x4A695444, 1, 40, 0, 0, (uint32_t)getpid() };
	char name[32];

	snprintf(name, sizeof(name), "jit-%d.dump", getpid());
	dump->fd = open(name, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	dump->clock = strcmp(clock, "realtime") == 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
	dump->shift_ns = strcmp(clock, "own") == 0 ? UINT64_C(1) << 58 : 0;
	workload_must(dump->fd >= 0 && mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump->fd, 0) != MAP_FAILED,
		      name);
	workload_put(dump->fd, start, sizeof(start));
	workload_put(dump->fd, (const uint64_t[]){ time_of(dump), 0 }, 2 * sizeof(uint64_t));
}

static void put_record(const struct dump *dump, uint32_t type, const uint64_t *fields, size_t size, size_t more)
{
	const uint32_t start[] = { type, (uint32_t)(24 + size + more) };

	workload_put(dump->fd, start, sizeof(start));
	workload_put(dump->fd, (const uint64_t[]){ time_of(dump), 0 }, 2 * sizeof(uint64_t));
	workload_put(dump->fd, fields, size);
}

static void load(const struct dump *dump, const char *slot, const char *name)
{
	const uint64_t fields[] = { address_of(slot), address_of(slot), sizeof(code), 0 };

	put_record(dump, 0, fields, sizeof(fields), strlen(name) + 1 + sizeof(code));
	workload_put(dump->fd, name, strlen(name) + 1);
	workload_put(dump->fd, code, sizeof(code));
}

static void move(const struct dump *dump, const char *from, const char *to)
{
	const uint64_t fields[] = { address_of(to), address_of(from), address_of(to), sizeof(code), 0 };

	put_record(dump, 1, fields, sizeof(fields), 0);
}

static void run(const char *slot)
{
	void (*const function)(uint64_t) = (void (*)(uint64_t))(void *)((char *)BASE + (address_of(slot) - BASE));
	const uint64_t end_ns = workload_clock_ns(CLOCK_THREAD_CPUTIME_ID) + RUN_NS;

	while (workload_clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		function(1000000);
}

static pid_t fork_as(pid_t pid)
{
	const uint64_t args[10] = { [4] = SIGCHLD, [8] = (uintptr_t)&pid, [9] = 1 }; /* struct clone_args */

	return (pid_t)syscall(SYS_clone3, args, sizeof(args));
}

static void split(const char *command, const char *pid)
{
	const pid_t child = *pid ? fork_as((pid_t)workload_number(pid)) : fork();

	workload_must(child >= 0, "fork");
	if (child && strcmp(command, "stay") == 0)
		poll(&(struct pollfd){ .fd = STDIN_FILENO }, 1, -1);
	if (child && strcmp(command, "fork") != 0)
		_exit(0);
	workload_must(!child || waitpid(child, NULL, 0) == child, "waitpid");
}

static void mount_tmp(int hangs)
{
	char options[64] = "";

	if (hangs)
		snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0",
			 open("/dev/fuse", O_RDWR));
	workload_must(unshare(CLONE_NEWNS) == 0 && mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) == 0 &&
			      mount("none", "/tmp", hangs ? "fuse" : "tmpfs", 0, options) == 0,
		      "mount");
}

static void obey(struct dump *dump, const char *command, const char *first, const char *second)
{
	if (strcmp(command, "map") == 0)
		make_slots(first);
	else if (strcmp(command, "name") == 0 || strcmp(command, "rewrite") == 0)
		add_name(first, second, *command == 'n' ? O_APPEND : O_TRUNC);
	else if (strcmp(command, "dump") == 0)
		start_dump(dump, first);
	else if (strcmp(command, "load") == 0)
		load(dump, first, second);
	else if (strcmp(command, "move") == 0)
		move(dump, first, second);
	else if (strcmp(command, "run") == 0)
		run(first);
	else if (strcmp(command, "fork") == 0 || strcmp(command, "detach") == 0 || strcmp(command, "stay") == 0)
		split(command, first);
	else if (strcmp(command, "exec") == 0)
		workload_must(execl("/proc/self/exe", "compiler", NULL) == 0, "exec");
	else if (strcmp(command, "tmp") == 0 || strcmp(command, "hang") == 0)
		mount_tmp(*command == 'h');
	else if (strcmp(command, "user") == 0)
		workload_must(setuid((uid_t)workload_number(first)) == 0, "setuid");
	else
		exit(strcmp(command, "exit") == 0 ? 0 : 2);
}

int main(void)
{
	struct dump dump = { .fd = -1 };
	char line[256];

	setvbuf(stdin, NULL, _IONBF, 0); /* a child reads on from here */
	do {
		dprintf(STDOUT_FILENO, "done %d\n", getpid());
		if (!fgets(line, sizeof(line), stdin))
			return 0;

		char command[16] = "", first[16] = "", second[128] = "";
		workload_must(sscanf(line, "%15s %15s %127s", command, first, second) > 0, line);
		obey(&dump, command, first, second);
	} while (1);
}
