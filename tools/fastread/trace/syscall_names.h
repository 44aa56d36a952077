/*
 * syscall_names.h - names system calls and their errors.
 */
#ifndef FASTREAD_TRACE_SYSCALL_NAMES_H
#define FASTREAD_TRACE_SYSCALL_NAMES_H

#include "base/container/buf.h"
#include "base/container/dictionary.h"

/* Zeroed memory is ready for use. Equal names have equal addresses. If memory runs out, texts.failed is set. */
struct syscall_names {
	struct dictionary texts;
	struct dictionary by_number; /* and architecture */
};

void syscall_names_free(struct syscall_names *names);

/* libseccomp's token for what `uname -m` said on the recorded machine; 0 if it knows none. "" means this machine. */
uint32_t syscall_architecture(const char *machine);

/* A number that libseccomp does not know gets the first `fallback` given for it, or if that is NULL, syscall_NUMBER. */
const char *syscall_name(struct syscall_names *names, uint32_t architecture, int64_t number, const char *fallback);

bool syscall_has_failed(int64_t result);

/* Appends what a call returned: a number, an address, or a negative number with the error's name. */
void syscall_add_result(struct buf *out, int64_t result);

#endif
