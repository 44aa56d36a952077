/*
 * demangler.h - gives C++ and Rust names as perf does, without their parameters, at a bounded cost.
 *
 * A mangled name can refer to its own earlier parts, so that 200 bytes stand for gigabytes, or for years of work.
 * Threads: one in the whole process, as it takes SIGVTALRM and its timer.
 */
#ifndef FASTREC_SYMBOL_DEMANGLER_H
#define FASTREC_SYMBOL_DEMANGLER_H

#include "base/container/buf.h"

#define DEMANGLER_MAX_BYTES (64 * KIB) /* of one result */
#define DEMANGLER_MAX_MS 100	       /* of CPU time for one name */
#define DEMANGLER_MAX_TIMEOUTS 10      /* after these, every name is refused */

/* Zeroed memory is ready for use. */
struct demangler {
	uint32_t timeouts;
};

/* Appends the plain name, or the name as it is if it is not mangled. Returns false if it is left so for a limit. */
bool demangle(struct demangler *demangler, const char *name, struct buf *out);

#endif
