/*
 * syscall_names.h - names system calls and their errors.
 */
#ifndef FASTREAD_TRACE_SYSCALL_NAMES_H
#define FASTREAD_TRACE_SYSCALL_NAMES_H

#include "base/container/buf.h"

/* libseccomp's token for what `uname -m` said on the recorded machine; 0 if it knows none. "" means this machine. */
uint32_t syscall_architecture(const char *machine);

/* Appends the call's name, or syscall_NUMBER. */
void syscall_add_name(struct buf *out, uint32_t architecture, int64_t number);

/* Appends what a call returned: a number, an address, or a negative number with the error's name. */
void syscall_add_result(struct buf *out, int64_t result);

#endif
