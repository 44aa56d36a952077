/*
 * cache.h - the entries of a build-id cache that perf and other recorders may be using too.
 *
 * An entry is the folder of one binary, and its key is in hexadecimal. It is filled as a draft and then renamed, so
 * nobody sees half an item. Like perf's, it is reached by a link: perf record complains of a folder in the link's
 * place. Threads: one. A failure is a negative errno, as in folder.h.
 */
#ifndef FASTREC_SYMBOL_STORE_CACHE_H
#define FASTREC_SYMBOL_STORE_CACHE_H

#include <stdbool.h>
#include <stdint.h>

struct cache {
	const char *path;
	bool is_in_home;
	int fd, lock_fd; /* -1 until cache_open() */
};

/* Locked while it is open, which tells it from one whose recorder was killed. */
struct cache_draft {
	int fd; /* or -1 */
	char name[16];
};

/* Opens or creates it, unless it is open and has not been deleted since. Then it removes abandoned drafts. */
int cache_open(struct cache *cache);
void cache_close(struct cache *cache);

/* Keeps other recorders from changing entries. It is not held while an item is written. */
void cache_lock(const struct cache *cache);
void cache_unlock(const struct cache *cache);

/* -ENOSPC unless so many more bytes leave a quarter of the file system free, or 1 GiB if that is less. */
int cache_check_space(const struct cache *cache, uint64_t bytes);

/* Returns the descriptor of a new item in the draft, which it begins if need be. The cache is not locked. */
int cache_draft_add(const struct cache *cache, struct cache_draft *draft, const char *item);

/* Deletes what has not been published. */
void cache_draft_close(const struct cache *cache, struct cache_draft *draft);

/* The rest need the lock. */

/* Returns a descriptor of the entry, whoever made it. A link that leads out of the cache is -ENOENT too. */
int cache_find(const struct cache *cache, const char *key, bool is_kernel);

/* Makes the draft the entry, or if entry_fd is not negative, moves its items there. */
int cache_publish(const struct cache *cache, const struct cache_draft *draft, const char *key, bool is_kernel,
		  int entry_fd);

/* The size of the items in an entry that fastrec made. */
uint64_t cache_entry_bytes(const struct cache *cache, const char *key);

/* Deletes an entry that fastrec made, unless perf has come to use it. */
void cache_delete(const struct cache *cache, const char *key);

#endif
