/*
 * store.h - keeps the binaries that a recording samples, in the layout of perf's build-id cache (see store_layout.h).
 *
 * Threads of its own do all the I/O. Nothing that goes wrong there is more than a warning.
 * Use: create; hand out the listener; start; call store_poll() whenever store_fd() is readable; stop; destroy.
 * Threads: one owner; the listener's callers; and one more thread for store_append() and store_need().
 */
#ifndef FASTREC_SYMBOL_STORE_STORE_H
#define FASTREC_SYMBOL_STORE_STORE_H

#include "base/error.h"
#include "symbol/live/listener.h"

#define STORE_NAME_MAX 200

struct store;

/* dir is NULL for the default, in HOME. It starts no thread and touches no file. The notifier is copied. */
int store_create(struct store **out, const char *dir, const struct notifier *notifier, struct error *err);

/* Drops the work that is left, and makes store_append() and store_need() fail from now on. It does not wait. */
void store_stop(struct store *store);

/* Stops first. NULL is fine. No other call is under way. It waits for a file system for half a second at most. */
void store_destroy(struct store *store);

/* on_task is NULL. A file's hook and the exit wait for on_file_end, so a wrapper forwards it when it has done. */
struct symbol_listener store_listener(struct store *store);

/*
 * JIT items, in the folder of the listener's run. A name has up to STORE_NAME_MAX bytes, no slash and no leading dot.
 * Both calls block until the store's thread gets to them, or until store_stop(). Both return 0 or a negative errno,
 * and the user has been warned if the store is at fault.
 */

/*
 * Appends all of the bytes or none, though a kill can leave part. It creates the item, which the first file that has
 * not ended then needs. *offset, unless that is NULL, is where they begin: 0 again if the item had been deleted.
 */
int store_append(struct store *store, const char *name, const void *bytes, size_t size, uint64_t *offset);

/* Keeps the item for as long as file number `sequence` is kept. -ENOENT if there is no such item, or no longer. */
int store_need(struct store *store, const char *name, uint32_t sequence);

/* The rest is for the owner. */

/* For a run that deletes its old files. Stamps rise, and order the files of all runs. */
struct store_bounds {
	uint64_t series_id;    /* the same for each run with this output; one of them runs at a time */
	bool all_runs;	       /* it deletes earlier runs' files too */
	uint64_t newest_stamp; /* of those, or 0 */
	uint64_t share_bytes;  /* the most that it may hold in the store; 0 for no limit */
};

/* Without bounds, all that it adds stays. After a failure it is stopped. */
int store_start(struct store *store, const struct store_bounds *bounds, struct error *err);

struct store_status {
	uint64_t files;	       /* it has all that so many files need, counting from the first */
	uint64_t bytes;	       /* that count toward the cap */
	uint64_t wanted_bytes; /* if not 0, it waits for store_answer() before it writes so many more */
	bool is_busy;
};

int store_fd(const struct store *store);
struct store_status store_poll(struct store *store);
void store_answer(struct store *store, bool has_room);

/* A file is finished. Its stamp is 0 if it has none. */
void store_add_file(struct store *store, uint32_t sequence, uint64_t stamp);

/* The files with lower stamps are gone. What the newest finished file needs is kept in any case. */
void store_set_oldest_file(struct store *store, uint64_t stamp);

/* The CPU time of its thread, which stands still while the store's file system hangs. Only between start and stop. */
uint64_t store_cpu_ns(const struct store *store);

const char *store_dir(const struct store *store);

#endif
