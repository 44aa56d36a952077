/*
 * modules.h - lists the loaded kernel modules and describes them as records.
 *
 * A list is a run of struct proc_module. An int is 0, a shortage or what the sink returned.
 */
#ifndef FASTREC_TASK_PROC_MODULES_H
#define FASTREC_TASK_PROC_MODULES_H

#include "base/container/buf.h"
#include "task/proc/text.h"

/* Fills an empty list, in order of address. Modules whose address is hidden are left out. */
int modules_list(struct buf *out);

/* The same from the text of /proc/modules, which it changes. */
int modules_parse(char *text, struct buf *out);

/* Where the module that a path names is loaded, according to a list or now; 0 if that is unknown. */
uint64_t modules_address_of(const struct buf *list, const char *path);
uint64_t module_address_of(const char *path);

/* Each is named by the path of its file if that ends in .ko, .ko.gz or .ko.xz, and otherwise as [name]. */
int modules_emit(const struct buf *modules, const struct record_sink *sink);

/* The same with the modules.dep of another folder, whose path ends with a slash. */
int modules_emit_from(const char *folder, const struct buf *modules, const struct record_sink *sink);

/* Emits the MMAP of a module or of the kernel's text. */
int emit_kernel_map(const struct record_sink *sink, uint64_t start, uint64_t length, uint64_t file_offset,
		    const char *path);

#endif
