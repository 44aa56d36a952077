/*
 * script.h - writes samples one by one, as `perf script -F +pid` does for a recording with call graphs.
 *
 * A sample without a call graph has the same form, with one frame: viewers skip perf's one-line form. A sample whose
 * user frames are deferred is written when those have come.
 */
#ifndef FASTREC_PROFILE_EXPORT_SCRIPT_H
#define FASTREC_PROFILE_EXPORT_SCRIPT_H

#include "base/container/dictionary.h"
#include "profile/deferred.h"
#include "profile/output.h"
#include "symbol/resolver.h"

/* Set the first three fields and zero the rest. It must not move. If memory runs out, output.text->failed is set. */
struct script {
	struct profile_output output;
	struct resolver *resolver; /* the caller shows it each record first */
	bool with_inlined;

	struct deferred deferred;
	struct map64 symbols, images; /* from a name's address to its entry in `escaped` */
	struct dictionary escaped;
	struct buf waiter, scratch;
};

struct script_sample {
	const struct data_record *record;
	const char *event; /* it stays at its address */
	uint64_t time_ns, period;
	const char *fields; /* of a tracepoint, escaped; it is then written without its period. Or NULL */
};

void script_add(struct script *script, const struct script_sample *sample);

/* Takes any record but a sample. */
void script_learn(struct script *script, const struct data_record *record);

/* Writes the samples that wait for their deferred frames without them. Call it where records are missing, and last. */
void script_flush(struct script *script);

void script_free(struct script *script);

#endif
