/*
 * needs.h - what the files of one series need from the store, so that it can be deleted after the last of them.
 *
 * A need is named by an entry's key, or as RUN.NAME for a JIT item. On disk:
 *
 *   .fastrec/series/SERIES/NEED   the stamp of the newest file that has the need; empty while that may be any file
 *   .fastrec/expiring/KEY         only series have needed this entry. Without this mark, it is never deleted
 *
 * A mark is made before its item and deleted after it, so a kill leaves nothing that a later run cannot find.
 * Cost: a rotation looks at the needs of the newest two files, and at those that it deletes.
 * Threads: one. The cache is open.
 */
#ifndef FASTREC_SYMBOL_STORE_NEEDS_H
#define FASTREC_SYMBOL_STORE_NEEDS_H

#include "base/container/map64.h"
#include "base/util.h"
#include "symbol/store/cache.h"
#include "task/state/list.h"

#define NEED_OVERHEAD_BYTES (8 * KIB) /* counted for each: a folder and a mark */

struct need {
	struct list_link link;
	uint64_t bytes;	   /* that count toward the cap */
	uint32_t sequence; /* of the newest file that has it */
	uint64_t stamp;	   /* of that file, once the need is in `past` */
	bool is_past;
	bool is_inherited; /* files of an earlier run have it too, and this run does not delete those */
	char name[];
};

struct needs {
	const struct cache *cache;
	char folder[48];
	uint64_t seed;
	struct map64 by_name;
	struct list recent, past; /* the second by rising stamp */
	uint64_t bytes;
	uint64_t newest_stamp; /* of a finished file */
};

void needs_init(struct needs *needs, const struct cache *cache, uint64_t series_id, uint64_t newest_stamp);
void needs_free(struct needs *needs); /* The marks stay. Zeroed memory is fine. */

/* Takes over the needs of earlier runs. Returns 0 or a negative errno. */
int needs_load(struct needs *needs);

struct need *needs_find(const struct needs *needs, const char *name);

/* File number `sequence` has the need. A new one counts 0 bytes. For an entry, the cache is locked. */
int needs_add(struct needs *needs, const char *name, uint32_t sequence, struct need **out);

void needs_set_bytes(struct needs *needs, struct need *need, uint64_t bytes);

/* Forgets it, and deletes its item unless somebody else needs that. */
void needs_drop(struct needs *needs, struct need *need);

/*
 * The file is finished, and all its needs are known.
 * If it has no stamp, no limit deletes it, and they stay for good.
 */
void needs_end_file(struct needs *needs, uint32_t sequence, uint64_t stamp);

/* The past need of the oldest file, or NULL. */
struct need *needs_oldest(const struct needs *needs);

/* The mark of an entry that may be deleted. The cache is locked. */
bool expiry_is_set(const struct cache *cache, const char *key);
int expiry_set(const struct cache *cache, const char *key);
void expiry_clear(const struct cache *cache, const char *key);

#endif
