/*
 * resolver.h - gives an address its DSO and symbol, and a thread its name, as of the last record that it was shown.
 *
 * Names that it returns live as long as it does, and equal names have equal addresses. If memory runs out, it answers
 * "unknown", and resolver_has_failed() is true from then on.
 *
 * Threads: one in the whole process, as for demangler.h.
 */
#ifndef FASTREC_SYMBOL_RESOLVER_H
#define FASTREC_SYMBOL_RESOLVER_H

#include "io/read/data_reader.h"
#include "io/read/recording.h"
#include "symbol/binary.h"
#include "symbol/dso_set.h"
#include "symbol/jit/names.h"
#include "unwind/unwinder.h"

#define NO_ADDRESS UINT64_MAX

struct location {
	struct dso *dso;    /* never NULL. That of JIT code may go when the next file begins; see dso_keep_name() */
	const char *symbol; /* NULL if unknown */
	uint64_t offset;    /* from the symbol; without one, from the start of the file, or else the address */
	uint64_t address;   /* as an ELF file's symbols and DWARF give it, or NO_ADDRESS */
	uint16_t mode;	    /* a PERF_RECORD_MISC_CPUMODE_MASK value */
	bool is_lasting;    /* it holds for as long as resolver_generation() is the same */
};

struct source_frame {
	const char *function; /* that is inlined; NULL in the last frame, whose function is the location's symbol */
	const char *file;     /* NULL if unknown */
	uint32_t line;	      /* 0 if unknown. In any frame but the first, that of the call */
};

/* From the innermost. There is always one frame, and they live as long as the resolver. */
struct source {
	const struct source_frame *frames;
	size_t count;
};

/* The paths must outlive the resolver. */
struct resolver_config {
	const char *symfs;	  /* a directory with the recorded system's binaries, or NULL */
	const char *kallsyms;	  /* a copy of the recorded system's /proc/kallsyms, or NULL */
	struct notifier notifier; /* is warned when a limit or a server leaves names out */
};

struct resolver;

/* Returns 0, -ENOMEM, or another negative errno if a path cannot be used. */
int resolver_create(struct resolver **out, const struct resolver_config *config, struct error *err);
void resolver_destroy(struct resolver *resolver); /* NULL is fine. */

/* Adds a folder such as ~/.debug to the stores, before the first record. It need not exist. Returns 0 or -ENOMEM. */
int resolver_add_store(struct resolver *resolver, const char *folder);

bool resolver_has_failed(const struct resolver *resolver);

/* Show it every record in time order, samples too, before asking about that record. */
void resolver_learn(struct resolver *resolver, const struct recording *recording, const struct data_record *record);

/* The next recording is unrelated to those so far, even if it is the same file: no task of theirs lives on in it. */
void resolver_forget_tasks(struct resolver *resolver);

/* Whether the thread has a name. The id -1, of a task that has been reaped, needs none. */
bool resolver_knows(const struct resolver *resolver, uint32_t pid, uint32_t tid);

/* ":TID" if the thread is unknown. */
const char *resolver_command(struct resolver *resolver, uint32_t pid, uint32_t tid);

struct location resolver_locate(struct resolver *resolver, uint16_t mode, uint32_t pid, uint64_t address);

/* It changes whenever the locations of that mode may have, apart from those that change with time alone. */
uint64_t resolver_generation(const struct resolver *resolver, uint16_t mode);

/* The first call for a binary loads its DWARF. */
struct source resolver_source(struct resolver *resolver, const struct location *location);

/* The mapping of the process or the kernel that holds the address. Returns false if none is known. */
bool resolver_mapping(const struct resolver *resolver, uint32_t pid, uint64_t address, struct task_mapping *out);

/* For a live pipe: reads the kernel's symbols now, so that no line has to wait for them. */
void resolver_preload_kernel(struct resolver *resolver);

/* Call it before the first record, to use resolver_take_identities(), and the listings of jit/names.h. */
void resolver_remember_use(struct resolver *resolver);

/* Call it at the end of each recording. Appends what a pack needs to say of its mappings; see identities.h. */
void resolver_take_identities(struct resolver *resolver, struct buf *out);

/*
 * Visits the files with which a store would name the addresses asked about so far: binaries, debug files, the vdso and
 * kallsyms. with_dwarf adds what source lines need. An item may come twice. Returns 0 or a negative errno.
 */
int resolver_list_files(struct resolver *resolver, bool with_dwarf, binary_file_visitor *visit, void *context);

const struct dso_set *resolver_dsos(const struct resolver *resolver);
struct jit_names *resolver_jit_names(const struct resolver *resolver);

/* For a sample that has a dump. One of an architecture that cannot be unwound counts as STACK_32_BIT. */
struct unwind_result resolver_unwind(struct resolver *resolver, const struct data_record *record);

/* What the walks of frames.h have met. */
struct stack_findings {
	struct stack_counts dumps;
	uint64_t pointer_chains, broken_chains; /* with user frames from the kernel; and those without a caller */
	bool has_long_chains;			/* of more frames than the kernel allows by default */
};

struct stack_findings *resolver_findings(struct resolver *resolver);

static inline uint16_t mode_of(const struct data_record *record)
{
	return record->header->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static inline bool is_kernel_mode(uint16_t mode)
{
	return mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_GUEST_KERNEL;
}

#endif
