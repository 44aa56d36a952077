/*
 * resolver.h - gives an address to its image and symbol, and a thread its name, as of the stream's current record.
 *
 * Names that it returns live as long as it does, and equal names have equal addresses. If memory runs out, it stops
 * the stream and answers "unknown".
 */
#ifndef FASTREAD_SYMBOLS_RESOLVER_H
#define FASTREAD_SYMBOLS_RESOLVER_H

#include "fastread/input/stream.h"
#include "fastread/symbols/image_set.h"

struct location {
	struct image *image; /* never NULL */
	const char *symbol;  /* NULL if unknown */
	uint64_t offset;     /* from the symbol; without one, from the start of the file, or else the address */
	uint16_t mode;	     /* a PERF_RECORD_MISC_CPUMODE_MASK value */
};

struct resolver;

/* NULL, with the stream stopped and an error on the console, on failure. */
struct resolver *resolver_create(struct stream *stream);
void resolver_destroy(struct resolver *resolver); /* NULL is fine. */

/* Show it every record of the stream, samples too, before asking about that record. */
void resolver_learn(struct resolver *resolver, const struct data_record *record);

/* Whether the thread has a name. The id -1, of a task that has been reaped, needs none. */
bool resolver_knows(const struct resolver *resolver, uint32_t pid, uint32_t tid);

/* ":TID" if the thread is unknown. */
const char *resolver_command(struct resolver *resolver, uint32_t pid, uint32_t tid);

struct location resolver_locate(struct resolver *resolver, uint16_t mode, uint32_t pid, uint64_t address);

/* The mapping of the process or the kernel that holds the address. Returns false if none is known. */
bool resolver_mapping(const struct resolver *resolver, uint32_t pid, uint64_t address, struct task_mapping *out);

/* Prepares for a live stream: reads the kernel's symbols now if wanted, and from now on rereads maps that JITs extend.
 */
void resolver_go_live(struct resolver *resolver, bool wants_kernel);

const struct image_set *resolver_images(const struct resolver *resolver);

/* Walks a sample's call chain from the innermost frame. A sample without one has its own address for a frame. */
struct frame_walk {
	const struct data_record *record; /* set this, and zero the rest */
	bool chain_only;		  /* or this too, for the sample's own address never to stand in */
	uint64_t frames;		  /* of the chain, so far */
	uint64_t next, frames_in_mode;
	uint16_t mode;
};

bool resolver_next_frame(struct resolver *resolver, struct frame_walk *walk, struct location *out);

static inline uint16_t mode_of(const struct data_record *record)
{
	return record->header->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static inline bool is_kernel_mode(uint16_t mode)
{
	return mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_GUEST_KERNEL;
}

#endif
