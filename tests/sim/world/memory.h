/*
 * memory.h - measures the memory that the product takes.
 */
#ifndef FASTREC_SIM_WORLD_MEMORY_H
#define FASTREC_SIM_WORLD_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memory_use {
	uint64_t mapped_bytes; /* lanes and batches, touched or not */
	uint64_t peak_heap_bytes;
};

/* Zeroed memory for the simulation itself. It is not counted, and lasts until the run's process ends. */
void *memory_reserve(size_t size);

/* Returns the setting before. What is allocated while the count is off must be freed while it is off. */
bool memory_count(bool on);

struct memory_use memory_use(void);

#endif
