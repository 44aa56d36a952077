/*
 * pprof.h - encodes stacks of a profile as one message of pprof's profile.proto, uncompressed.
 *
 * A string, function, mapping or location is appended when it is first needed, with the next id. So `out` is a whole
 * message after every call, and the caller may take bytes from it at any time. Names are escaped as for a terminal.
 */
#ifndef FASTREC_PROFILE_EXPORT_PPROF_H
#define FASTREC_PROFILE_EXPORT_PPROF_H

#include "base/container/buf.h"
#include "base/container/dictionary.h"
#include "profile/export/sample_types.h"

/* 0 is no limit. A stack past one loses its outer frames, and gets the frame "[truncated]" in their place. */
struct pprof_limits {
	size_t locations;    /* of one sample, with those that are added */
	size_t sample_bytes; /* that one sample appends, give or take one location */
	size_t name_bytes;   /* a longer name loses its end */
};

/* Set the first three fields and zero the rest. If memory runs out, out->failed is set. */
struct pprof {
	const struct profile *profile;
	struct buf *out;
	struct pprof_limits limits;

	struct dictionary strings;
	struct map64 strings_by_address;
	struct intern functions, mappings, locations;
	uint32_t location_count;
	struct buf sample, location, part, packed, text; /* that are being built */
};

/* Leaves it ready for another message. */
void pprof_clear(struct pprof *pprof);

/* Each call adds a column to the values of every sample, so make them all before the first. */
void pprof_add_type(struct pprof *pprof, const char *name, const char *unit);

/* Says which column is shown first, and how much of it one sample stands for. */
void pprof_set_main_type(struct pprof *pprof, const struct sample_type *type);

/* A start of 0 is unknown. */
void pprof_set_time(struct pprof *pprof, uint64_t start_ns, uint64_t duration_ns);

/* pprof takes the first mapping for the program's, so call this before the first sample. */
void pprof_set_program(struct pprof *pprof, const struct profile_frame *frame);

struct pprof_sample {
	uint32_t stack;
	const uint64_t *values;
	size_t value_count;
	const char *root;		     /* one of the profile's names, for a frame outside the stack; or NULL */
	const struct profile_thread *labels; /* or NULL */
};

void pprof_add_sample(struct pprof *pprof, const struct pprof_sample *sample);

/* For text in UTF-8: the greatest length up to `limit` that cuts no character. */
size_t utf8_length_within(const char *text, size_t length, size_t limit);

#endif
