/*
 * binary.h - what has been read from one build of a program, a library, the vdso, the kernel or a module.
 */
#ifndef FASTREC_SYMBOL_BINARY_H
#define FASTREC_SYMBOL_BINARY_H

#include "base/container/map64.h"
#include "go/go_table.h"
#include "symbol/dwarf_source.h"
#include "symbol/search.h"
#include "symbol/symbol_table.h"
#include "unwind/rules.h"

/* Zeroed memory is an empty one. */
struct binary {
	const struct dso *dso; /* through which it was found */
	struct build_id key;   /* its name in a store: the DSO's id or, without one, what its contents give */
	const char *limit;     /* the one that its symbols are past, or NULL */
	struct symbol_table symbols;
	uint64_t anchor; /* where kallsyms has the kernel's reference symbol or the module's start; 0 if unknown */

	/* Of a file or the vdso. */
	struct buf segments;
	bool is_program, has_debug_symbols;

	/* Once a stack dump has led here. */
	bool has_sought_rules, has_debug_rules;
	const struct unwind_arch *rules_arch;
	struct unwind_rules *rules; /* or NULL */

	/* Once a source line has been asked for. */
	bool has_sought_source;
	struct dwarf_source *dwarf; /* or NULL */
	struct buf go_bytes;	    /* a copy of Go's table, if there is no DWARF */
	struct go_table go;
	struct map64 sources; /* for the caller to keep answers by address; each pointer is freed with the binary */
};

/* One of the files that give a binary its names. All is on loan. */
struct binary_file {
	const struct dso *dso;
	const struct build_id *key; /* of its folder in a store */
	const char *item;	    /* such as STORE_ELF */
	int fd;			    /* use pread(); or -1, and then it is these bytes */
	const void *bytes;
	size_t size;
};

/* Returns 0, or a negative errno that ends the listing. */
typedef int binary_file_visitor(void *context, const struct binary_file *file);

void binary_free(struct binary *binary);

/* The rest is for a file or the vdso. Each finds and confirms the files anew, so none stays open. */

/* Adds the symbols and segments of binary->dso. Returns NULL, or why it cannot. */
const char *binary_load(struct binary *binary, struct search *search);

/*
 * Loads the DWARF or Go's table, if there is one, and takes what that needs from *budget_bytes. Returns 0, -ENOMEM,
 * -EFBIG past the budget, -ENOENT if the alt file is missing, or -ENOEXEC if libdw cannot read it.
 */
int binary_load_source(struct binary *binary, struct search *search, uint64_t *budget_bytes);

/* Loads the unwind rules, with the debug file's .debug_frame if it has none of its own. */
void binary_load_rules(struct binary *binary, struct search *search, const struct unwind_arch *arch);

/* Returns 0 or what the visitor did; -ENOENT if the binary has gone. with_dwarf adds what source lines need. */
int binary_list_files(const struct binary *binary, struct search *search, bool with_dwarf, binary_file_visitor *visit,
		      void *context);

#endif
