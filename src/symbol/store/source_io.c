#include "symbol/store/source_io.h"

#include "base/system/file.h"
#include "base/system/resource_error.h"
#include "symbol/store/copy.h"
#include "symbol/store/debug_file.h"
#include "symbol/store/elf_parts.h"
#include "symbol/threads/errand.h"

#include <fcntl.h>
#include <stdlib.h>

#define CHECK_NS (100 * NS_PER_MS)
#define STUCK_MAX 32
#define STUCK_MAX_FOR_DEVICE 4

/* A call owns all that it uses, as it may outlive the store. */
struct source_call {
	int (*run)(struct source_call *call);
	struct sampled_binary binary; /* its descriptor is the file to read */
	int other_fd;
	struct stat status;
	bool opens; /* the result is a descriptor. It follows paths, so it may hang on any file system */
	_Atomic bool is_cancelled;
	int result;

	uint64_t device;
	/* Once it is stuck. */
	struct errand *errand;
	struct source_call *next;
	struct buf unclosed; /* descriptors on that device, as uint32_t */
	char path[];
};

/* It asks no server. */
static uint64_t device_of(int fd)
{
	struct stat status;

	return fd >= 0 && fstatat(fd, "", &status, AT_EMPTY_PATH | AT_STATX_DONT_SYNC) == 0 ? status.st_dev : 0;
}

static struct source_call *create_call(int (*run)(struct source_call *), const struct sampled_binary *binary)
{
	const char *path = binary->path ? binary->path : "";
	struct source_call *call = calloc(1, sizeof(*call) + strlen(path) + 1);

	if (!call)
		return NULL;
	call->run = run;
	call->binary = *binary;
	call->binary.path = memcpy(call->path, path, strlen(path) + 1);
	call->binary.fd = call->other_fd = -1;
	call->device = device_of(binary->fd);
	return call;
}

static void run_call(void *argument)
{
	struct source_call *call = argument;

	call->result = call->run(call);
	file_close(&call->binary.fd);
	file_close(&call->other_fd);
}

static bool has_room(const struct source_io *io, const struct source_call *call)
{
	size_t all = 0, alike = 0;

	for (const struct source_call *stuck = io->stuck; stuck; stuck = stuck->next) {
		all++;
		alike += stuck->device == call->device && stuck->opens == call->opens;
	}
	return all < STUCK_MAX && alike < STUCK_MAX_FOR_DEVICE;
}

/* A slow file system still wakes the thread now and then. Returns 0 once the call has returned. */
static int await_call(const struct source_io *io)
{
	uint64_t cpu_ns = 0;

	/* Checks are counted, not timed: the whole process may have been stopped. */
	for (uint64_t still_ns = 0; still_ns < SOURCE_STUCK_NS; still_ns += CHECK_NS) {
		if (errand_wait(io->errand, clock_now_ns(CLOCK_MONOTONIC) + CHECK_NS))
			return 0;
		if (atomic_load_explicit(io->stopping, memory_order_relaxed)) /* it guards no data */
			return -ECANCELED;

		const uint64_t last_ns = cpu_ns;
		cpu_ns = errand_cpu_ns(io->errand);
		if (cpu_ns != last_ns)
			still_ns = 0;
	}
	return -EINPROGRESS;
}

/* Takes over the call and its descriptors, and returns its result. */
static int make_call(struct source_io *io, struct source_call *call, struct stat *status)
{
	struct error err;
	int rc = 0;

	if (io->errand || errand_create(&io->errand, "fastrec-copy", io->priority, &err) == 0) {
		errand_start(io->errand, run_call, call);
		rc = await_call(io);
	} else {
		run_call(call);
	}
	if (rc < 0) {
		atomic_store_explicit(&call->is_cancelled, true, memory_order_relaxed); /* it guards no data */
		call->errand = io->errand;
		call->next = io->stuck;
		io->errand = NULL;
		io->stuck = call;
		return rc;
	}
	rc = call->result;
	if (status)
		*status = call->status;
	free(call);
	return rc;
}

/* The same with copies of two descriptors, either of which may be negative. The call may be NULL. */
static int call_with(struct source_io *io, struct source_call *call, int fd, int other_fd, struct stat *status)
{
	int rc = !call ? -ENOMEM : has_room(io, call) ? 0 : -EINPROGRESS;

	if (rc == 0 && other_fd >= 0) {
		call->other_fd = fcntl(other_fd, F_DUPFD_CLOEXEC, 0);
		rc = call->other_fd < 0 ? -errno : 0;
	}
	if (rc == 0 && fd >= 0) {
		call->binary.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		rc = call->binary.fd < 0 ? -errno : 0;
	}
	if (rc == 0)
		return make_call(io, call, status);
	if (call)
		source_io_close(io, &call->other_fd);
	free(call);
	return rc;
}

static int examine(struct source_call *call)
{
	const int fd = call->binary.fd;

	if (fstat(fd, &call->status) < 0)
		return -errno;

	const int rc = binary_id_confirm(&call->binary.id, fd);
	return rc == 0 && elf_parts_read(fd).is_whole ? 0 : resource_error_or(rc, -ESTALE);
}

int source_io_examine(struct source_io *io, const struct binary_id *id, int fd, struct stat *status)
{
	return call_with(io, create_call(examine, &(struct sampled_binary){ .id = *id, .fd = fd }), fd, -1, status);
}

static int copy(struct source_call *call)
{
	return copy_binary(&call->binary.id, call->binary.fd, &call->status, call->other_fd, &call->is_cancelled);
}

int source_io_copy(struct source_io *io, const struct binary_id *id, int from_fd, const struct stat *before, int to_fd)
{
	struct source_call *call = create_call(copy, &(struct sampled_binary){ .id = *id, .fd = from_fd });

	if (call)
		call->status = *before;
	return call_with(io, call, from_fd, to_fd, NULL);
}

static int open_debug_file(struct source_call *call)
{
	return debug_file_open(&call->binary, call->other_fd);
}

int source_io_open_debug_file(struct source_io *io, const struct sampled_binary *binary, int copy_fd, int sampled_fd)
{
	struct source_call *call = create_call(open_debug_file, binary);

	if (call)
		call->opens = true;
	return call_with(io, call, sampled_fd, copy_fd, NULL);
}

/* The path is from modules.dep, and /lib is often a link. */
static int open_module(struct source_call *call)
{
	char resolved[PATH_MAX];
	int fd = is_file_path(call->path) && realpath(call->path, resolved) ? mapped_file_open_path(0, resolved) : -1;

	if (fd >= 0 && binary_id_confirm(&call->binary.id, fd) < 0)
		file_close(&fd);
	return fd;
}

int source_io_open_module(struct source_io *io, const struct sampled_binary *binary)
{
	struct source_call *call = create_call(open_module, binary);

	if (call)
		call->opens = true;
	return call_with(io, call, -1, -1, NULL);
}

static int do_nothing(struct source_call *call)
{
	(void)call;
	return 0;
}

void source_io_close(struct source_io *io, int *fd)
{
	struct source_call *call = *fd < 0 ? NULL : create_call(do_nothing, &(struct sampled_binary){ .fd = *fd });
	struct source_call *stuck = call ? io->stuck : NULL;

	if (call && has_room(io, call)) {
		call->binary.fd = *fd;
		*fd = -1;
		make_call(io, call, NULL);
		return;
	}
	while (stuck && stuck->device != call->device)
		stuck = stuck->next;
	if (stuck)
		buf_append_u32(&stuck->unclosed, (uint32_t)*fd);
	if (stuck && !stuck->unclosed.failed)
		*fd = -1;
	file_close(fd);
	free(call);
}

/* Takes a call that has returned off the list. NULL if there is none. */
static struct source_call *take_returned(struct source_io *io)
{
	struct source_call **link = &io->stuck;

	while (*link && !errand_wait((*link)->errand, 0))
		link = &(*link)->next;

	struct source_call *call = *link;
	if (call)
		*link = call->next;
	return call;
}

bool source_io_reap(struct source_io *io)
{
	bool has_reaped = false;

	for (struct source_call *call; (call = take_returned(io)); has_reaped = true) {
		errand_destroy(call->errand);
		if (call->opens)
			source_io_close(io, &call->result);
		for (size_t at = 0; at < call->unclosed.size; at += sizeof(uint32_t))
			source_io_close(io, &(int){ (int)load_u32(call->unclosed.data + at) });
		buf_free(&call->unclosed);
		free(call);
	}
	return has_reaped;
}

void source_io_free(struct source_io *io)
{
	source_io_reap(io);
	for (const struct source_call *call = io->stuck; call; call = call->next)
		errand_abandon(call->errand);
	errand_destroy(io->errand);
	io->errand = NULL;
	io->stuck = NULL;
}
