#include "unwind/arch.h"

const struct unwind_arch *unwind_arch_named(const char *name)
{
	if (strcmp(name, "x86_64") == 0)
		return &unwind_x86_64;
	return strcmp(name, "aarch64") == 0 || strcmp(name, "arm64") == 0 ? &unwind_arm64 : NULL;
}

const struct unwind_arch *unwind_host_arch(void)
{
#if defined(__x86_64__) && !defined(__ILP32__)
	return &unwind_x86_64;
#elif defined(__AARCH64EL__)
	return &unwind_arm64;
#else
	return NULL;
#endif
}
