/*
 * For LD_PRELOAD: opens the perf events of every CPU on CPU 0, so that sysfs may list CPUs that do not exist.
 */
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ARGUMENT_COUNT 6
#define CPU_ARGUMENT 2

long syscall(long number, ...) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
	long (*const real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	long words[ARGUMENT_COUNT];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < ARGUMENT_COUNT; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	if (number == SYS_perf_event_open && (int)words[CPU_ARGUMENT] > 0)
		words[CPU_ARGUMENT] = 0;
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
