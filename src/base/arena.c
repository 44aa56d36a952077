#include "base/arena.h"

#include <sys/mman.h>

uint8_t *arena_reserve(size_t size, size_t small_bytes)
{
	uint8_t *arena = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (arena == MAP_FAILED)
		return NULL;
	madvise(arena, min_u64(size, small_bytes), MADV_NOHUGEPAGE);
	if (size > small_bytes)
		madvise(arena + small_bytes, size - small_bytes, MADV_HUGEPAGE);
	return arena;
}

void arena_release(uint8_t *arena, size_t size)
{
	if (arena)
		munmap(arena, size);
}
