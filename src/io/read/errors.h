/*
 * errors.h - the reader's error messages. Each function fills in *err and returns its code.
 */
#ifndef FASTREC_IO_READ_ERRORS_H
#define FASTREC_IO_READ_ERRORS_H

#include "base/error.h"

/* Both return -EBADMSG. `name` is the input's. */
int read_error_damaged(struct error *err, const char *name, uint64_t offset, const char *format, ...) PRINTF_LIKE(4, 5);
int read_error_cut(struct error *err, const char *name, uint64_t offset, const char *inside);

/*
 * Describes what an input_*() or data_info_*() function returned about `what`, which lies at the offset: 0 for input
 * that ended too soon, or a negative errno.
 */
int read_error_from_code(struct error *err, int code, const char *name, uint64_t offset, const char *what);

#endif
