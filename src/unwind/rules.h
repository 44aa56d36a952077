/*
 * rules.h - all that one binary says about unwinding its code, held in memory.
 *
 * Threads: any number may find rules at once.
 */
#ifndef FASTREC_UNWIND_RULES_H
#define FASTREC_UNWIND_RULES_H

#include "unwind/rule.h"

#include <libelf.h>

#define RULES_SECTION_MAX_BYTES (64 * MIB)

struct unwind_rules;

/*
 * fd is that of `elf`, or -1; and `elf` is our own vdso or has passed elf_check_tables(). It copies what it needs, so
 * finding a rule reads no file. A binary without usable rules still gives some, which know its entry point and its PLT.
 * Returns 0, -ENOMEM, or -ENOEXEC if it is not for that architecture.
 */
int unwind_rules_create(struct unwind_rules **out, const struct unwind_arch *arch, Elf *elf, int fd, bool is_vdso);
void unwind_rules_destroy(struct unwind_rules *rules); /* NULL is fine. */

/* Before any rule is asked for: takes .debug_frame from the binary's debug file, unless it has its own. */
void unwind_rules_add_debug_file(struct unwind_rules *rules, Elf *elf);

size_t unwind_rules_bytes(const struct unwind_rules *rules);

/* Never 0, and never the same for two in one process. */
uint64_t unwind_rules_serial(const struct unwind_rules *rules);

/* The rule for the byte at that offset in the file, and for *bytes from there on. The caller frees it. */
struct rule unwind_rules_find(struct unwind_rules *rules, uint64_t file_offset, uint64_t *bytes);

#endif
