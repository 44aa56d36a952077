#include "sim/world/memory.h"

#include "sim/verdict.h"

#include <malloc.h>
#include <sys/mman.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

void *__real_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset);
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
void __real_free(void *block);

static bool counting;
static uint64_t heap_bytes;
static struct memory_use use;

void *memory_reserve(size_t size)
{
	void *memory =
		__real_mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	REQUIRE(memory != MAP_FAILED, "setup", "cannot map %zu bytes", size);
	return memory;
}

bool memory_count(bool on)
{
	const bool before = counting;

	counting = on;
	return before;
}

struct memory_use memory_use(void)
{
	return use;
}

static void *count_in(void *block)
{
	if (counting)
		heap_bytes += malloc_usable_size(block);
	use.peak_heap_bytes = max_u64(use.peak_heap_bytes, heap_bytes);
	return block;
}

static void *count_out(void *block)
{
	if (counting)
		heap_bytes = sub_or_zero(heap_bytes, malloc_usable_size(block));
	return block;
}

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	use.mapped_bytes += counting ? size : 0;
	return __real_mmap(address, size, protection, flags, fd, offset);
}

void *__wrap_malloc(size_t size)
{
	return count_in(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
	return count_in(__real_calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size)
{
	return count_in(__real_realloc(count_out(block), size));
}

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
	return count_in(__real_aligned_alloc(alignment, size));
}

void __wrap_free(void *block)
{
	__real_free(count_out(block));
}
