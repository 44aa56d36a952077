/*
 * problem.h - words the reader's errors. Each function fills in *err and returns its code.
 */
#ifndef FASTREC_IO_READ_PROBLEM_H
#define FASTREC_IO_READ_PROBLEM_H

#include "base/error.h"

/* Both return -EBADMSG. `name` is the input's. */
int problem_damaged(struct error *err, const char *name, uint64_t offset, const char *format, ...) PRINTF_LIKE(4, 5);
int problem_cut(struct error *err, const char *name, uint64_t offset, const char *inside);

/*
 * Words what a source or data_info function returned about `what`, which lies at the offset: 0 for input that ended
 * too soon, or a negative errno.
 */
int problem_from_code(struct error *err, int code, const char *name, uint64_t offset, const char *what);

#endif
