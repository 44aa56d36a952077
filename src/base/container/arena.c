#include "base/container/arena.h"

#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

void *arena_reserve(size_t size)
{
	uint8_t *arena = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (arena == MAP_FAILED)
		return NULL;
	madvise(arena, size, MADV_NOHUGEPAGE);
	return arena;
}

void arena_touch(uint8_t *start, size_t size)
{
	const size_t into_page = (uintptr_t)start % (size_t)getpagesize();

	madvise(start - into_page, size + into_page, MADV_POPULATE_WRITE);
}

void arena_discard(void *start, size_t size)
{
	const size_t page_bytes = (size_t)getpagesize();
	const size_t before_page = align_up((uintptr_t)start, page_bytes) - (uintptr_t)start;

	if (size >= before_page + page_bytes)
		madvise((uint8_t *)start + before_page, (size - before_page) / page_bytes * page_bytes, MADV_DONTNEED);
}

void arena_release(void *arena, size_t size)
{
	if (arena)
		munmap(arena, size);
}
