/*
 * names.h - names the code that a process has compiled at run time, as it was at a given time.
 *
 * The names come from the copies of perf maps and jitdumps in a store, or else from the files themselves, as far as
 * they can be that process's. docs/jit.md has the rules. If memory runs out, it gives no names, and
 * jit_names_has_failed() is true from then on.
 *
 * Threads: one at a time.
 */
#ifndef FASTREC_SYMBOL_JIT_NAMES_H
#define FASTREC_SYMBOL_JIT_NAMES_H

#include "io/read/data_reader.h"
#include "io/read/recording.h"
#include "task/task_mapping.h"

struct jit_query {
	uint32_t pid;
	const struct task_mapping *mapping; /* the one that holds the address */
	uint64_t address, time_ns;
};

/* `name` and `shown` are on loan until the next call. */
struct jit_answer {
	const char *name;   /* NULL if unknown */
	const char **shown; /* with a name: a place for the caller to keep its demangled form; it holds NULL at first */
	uint64_t start;	    /* of the named code */
	const char *problem; /* without a name: a constant that says why, or NULL if no entry covers the address */
	bool is_refused;     /* `problem` is a limit */

	/* The answer holds from the query's time to this one, unless a part begins or a FORK, COMM or MMAP comes. */
	uint64_t last_ns;
};

struct jit_names;

/* symfs is NULL, or a folder whose maps the user vouches for; it must outlive *out. Both return 0 or -ENOMEM. */
int jit_names_create(struct jit_names **out, const char *symfs);

/* Adds a folder such as ~/.debug to the stores, at any time. It need not exist. The path is copied. */
int jit_names_add_store(struct jit_names *names, const char *folder);

void jit_names_destroy(struct jit_names *names); /* NULL is fine. */

bool jit_names_has_failed(const struct jit_names *names);

/* No process so far lives on in the next recording. */
void jit_names_forget(struct jit_names *names);

/* Call it before the first record of each recording, and of each part of a joined one. */
void jit_names_begin(struct jit_names *names, const struct recording *recording);

/* Show it every record but the samples, in time order. */
void jit_names_learn(struct jit_names *names, const struct recording *recording, const struct data_record *record);

/*
 * Takes any address in user space, and is quick for an ordinary file's. Returns whether it is in JIT code, as all
 * anonymous memory is taken to be. If not, only out->last_ns has a meaning.
 */
bool jit_names_find(struct jit_names *names, const struct jit_query *query, struct jit_answer *out);

/* Call it before the first query, to use the two listings below. Memory then grows with the number of maps. */
void jit_names_remember_use(struct jit_names *names);

/* `name` is a path within a store. All is on loan. Returns 0, or a negative errno that ends the listing. */
typedef int jit_item_visitor(void *context, const char *name, const void *bytes, size_t size);

/*
 * Visits, once each, the files with which a store would give the same answers on any machine, wherever the names came
 * from. Returns 0 or a negative errno.
 */
int jit_names_list_used(struct jit_names *names, jit_item_visitor *visit, void *context);

/* Visits a "perf-PID.map" for perf with the names that each pid was given; see plain_maps.h. Returns the same. */
int jit_names_list_perf_maps(struct jit_names *names, jit_item_visitor *visit, void *context);

#endif
