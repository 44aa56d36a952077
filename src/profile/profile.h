/*
 * profile.h - sums samples into rows: by the sort keys, or by whole stacks.
 *
 * Each output format is a file of its own that reads the rows.
 */
#ifndef FASTREC_PROFILE_PROFILE_H
#define FASTREC_PROFILE_PROFILE_H

#include "profile/deferred.h"
#include "profile/sort_keys.h"
#include "symbol/resolver.h"

#define NO_CPU UINT32_MAX
#define RECENT_ROW_BITS 12

/* The key of a row. What is not sorted by is 0. Names are the resolver's, so their addresses identify them. */
struct row_key {
	const char *command, *process, *dso;
	const char *symbol, *file; /* NULL if unknown */
	uint32_t event, pid, tid, cpu, line;
	uint16_t mode;
	bool is_inlined;
};

/*
 * The key of a stack is an array of uintptr_t: the event's index, the command, and the frames from the innermost.
 * A frame is the address of its name, which is aligned, with these in the low bits.
 */
#define FIRST_FRAME 2
#define FRAME_IN_KERNEL 1U
#define FRAME_IS_DSO 2U /* the symbol is unknown, so the name is the DSO's */
#define FRAME_IS_INLINED 4U
#define FRAME_FLAGS 7U
#define INLINED_FRAMES_DEPTH 8192 /* further out in a stack, they are left out */

struct profile_event {
	const char *name; /* NULL while it has no samples */
	uint64_t samples, period;
	uint64_t last_period;
	bool periods_vary;
};

/* Set the first four fields and zero the rest. */
struct profile {
	struct resolver *resolver; /* the caller shows it each record first */
	struct sort_keys keys;
	bool by_stack;
	bool with_inlined; /* inlined functions are frames, and the innermost is a sample's symbol */

	struct dictionary rows;	      /* a stack's row is left empty if its samples get deferred frames */
	struct profile_event *events; /* by index; some may be unused */
	size_t event_count;
	uint64_t unknown_command, unknown_symbol; /* samples */
	bool failed;				  /* memory ran out, so the rows are incomplete */

	struct deferred deferred;
	struct entry *recent_rows[1 << RECENT_ROW_BITS];
	uintptr_t stack[3 + INLINED_FRAMES_DEPTH +
			2 * (UINT16_MAX / 8)]; /* more than a sample and its deferred frames have room for */
};

void profile_free(struct profile *profile);

/* Counts a sample for an event. The caller numbers the events from 0, and their names must outlive the profile. */
void profile_add_sample(struct profile *profile, const struct data_record *record, uint32_t event,
			const char *event_name, uint64_t period);

/* Takes any record but a sample. */
void profile_learn(struct profile *profile, const struct data_record *record);

/* Records are missing before the next one, so samples stop waiting for their deferred frames. */
void profile_break(struct profile *profile);

/* The DSOs that have unresolved samples, most first, and then NULL. The caller frees it. NULL if out of memory. */
const struct dso **profile_unresolved_dsos(const struct profile *profile);

#endif
