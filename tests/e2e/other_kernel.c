/*
 * For LD_PRELOAD: behaviour of other kernels and hardware, as the environment asks.
 *   RING_OWNER=PID  the first ring of each CPU belongs to that process, and so polls as hung up once it has exited
 *   HALF_RUNNING=1  every sampling event seems to have had a counter for half of its time
 */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ARGUMENT_COUNT 6
#define MOST 4096

static bool has_ring[MOST], is_halved[MOST];

long syscall(long number, ...) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
	long (*const real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	const char *owner = getenv("RING_OWNER");
	long words[ARGUMENT_COUNT];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < ARGUMENT_COUNT; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);

	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const struct perf_event_attr *attr = number == SYS_perf_event_open ? (const void *)words[0] : NULL;
	const uint32_t cpu = (uint32_t)words[2] % MOST;
	if (attr && owner && attr->watermark && !has_ring[cpu]) {
		has_ring[cpu] = true;
		words[1] = strtol(owner, NULL, 10);
	}

	const long result = real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
	if (attr && result >= 0 && result < MOST)
		is_halved[result] = getenv("HALF_RUNNING") && attr->config != PERF_COUNT_SW_DUMMY;
	return result;
}

ssize_t read(int fd, void *bytes, size_t size) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
	const ssize_t result = ((ssize_t(*)(int, void *, size_t))dlsym(RTLD_NEXT, "read"))(fd, bytes, size);

	if (fd >= 0 && fd < MOST && is_halved[fd] && result >= 24)
		((uint64_t *)bytes)[2] /= 2;
	return result;
}
