/*
 * profile.h - sums samples into rows: by the sort keys, or by whole stacks.
 */
#ifndef FASTREAD_REPORT_PROFILE_H
#define FASTREAD_REPORT_PROFILE_H

#include "fastread/input/deferred.h"
#include "fastread/symbols/resolver.h"

enum sort_key {
	SORT_COMM,
	SORT_PID,
	SORT_TID,
	SORT_CPU,
	SORT_DSO,
	SORT_SYM,
	SORT_KEY_COUNT,
};

struct sort_keys {
	enum sort_key list[SORT_KEY_COUNT];
	size_t count;
	bool has[SORT_KEY_COUNT];
};

/* Parses text such as "comm,sym". Returns 0 or -EINVAL. */
int sort_keys_parse(struct sort_keys *out, const char *text, struct error *err);

#define NO_CPU UINT32_MAX
#define RECENT_ROW_BITS 12

/* The key of a row. What is not sorted by is 0. Names are the resolver's, so their addresses identify them. */
struct row_key {
	const char *command, *process, *image;
	const char *symbol; /* NULL if unknown */
	uint32_t event, pid, tid, cpu;
	uint16_t mode;
};

/*
 * The key of a stack is an array of uintptr_t: the event's index, the command, and the frames from the innermost.
 * A frame is the address of its name, which is aligned, with these in the low bits.
 */
#define FIRST_FRAME 2
#define FRAME_IN_KERNEL 1U
#define FRAME_IS_IMAGE 2U /* the symbol is unknown, so the name is the image's */
#define FRAME_FLAGS 3U

/* Of one event's samples. */
struct event_periods {
	uint64_t samples, sum;
	uint64_t last;
	bool vary;
};

/* Set the first four fields and zero the rest. */
struct profile {
	struct stream *stream;
	struct resolver *resolver;
	struct sort_keys keys;
	bool by_stack;

	struct dictionary rows;			  /* with samples and period; a stack's may have been left with none */
	struct buf periods;			  /* by stack: a struct event_periods for each event's index */
	uint64_t unknown_command, unknown_symbol; /* samples */
	bool has_stack_dumps;

	struct dictionary counters; /* for counter_next() */
	struct deferred deferred;
	struct entry *recent_rows[1 << RECENT_ROW_BITS];
	uintptr_t stack[3 + 2 * (UINT16_MAX / 8)]; /* more than a sample and its deferred frames have room for */
};

void profile_free(struct profile *profile);

/* For the stream's on_break. */
void profile_break(void *profile);

/* Takes any record. If memory runs out, it stops the stream. */
void profile_add(struct profile *profile, const struct data_record *record);

/* The images that have unresolved samples, most first, as an array that ends with NULL. The caller frees it. */
const struct image **profile_unresolved_images(const struct profile *profile);

/* Each appends to the console's output. */
void profile_write_rows(struct profile *profile, bool as_json, struct console *console);
void profile_write_folded(struct profile *profile, struct console *console);

#endif
