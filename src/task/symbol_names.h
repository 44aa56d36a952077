/*
 * symbol_names.h - tells apart two builds that have one build id.
 *
 * GNU ld hashes the size of a symbol table's names, but not the names. So a rebuild that only renames a function, to a
 * name of the same length, keeps its id.
 */
#ifndef FASTREC_TASK_SYMBOL_NAMES_H
#define FASTREC_TASK_SYMBOL_NAMES_H

#include <stdbool.h>
#include <stdint.h>

struct symbol_names {
	uint32_t size; /* 0 if the file is stripped, or has over 64 MiB of them */
	uint32_t hash;
};

struct symbol_names symbol_names_of(int fd);

/* Names of another size are those of a copy that was stripped in part. */
static inline bool symbol_names_clash(struct symbol_names a, struct symbol_names b)
{
	return a.size == b.size && a.hash != b.hash;
}

#endif
