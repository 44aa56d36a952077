/*
 * symbols.h - makes the resolver that --symfs, --buildid-dir and --kallsyms ask for, and shows it a stream's records.
 */
#ifndef FASTREAD_INPUT_SYMBOLS_H
#define FASTREAD_INPUT_SYMBOLS_H

#include "fastread/input/stream.h"
#include "symbol/resolver.h"

#define RECORDS_PER_CHECK 64 /* for a lack of memory, which sticks and does no harm meanwhile */

/* NULL, with a fatal failure, if it cannot. Its warnings go to the failures' printer. */
struct resolver *symbols_open(const struct read_options *options, struct failures *failures);

/* As stream_next(), and the resolver has learnt from the record. It may be NULL after a fatal failure. */
static ALWAYS_INLINE bool symbols_next_record(struct resolver *resolver, struct stream *stream, struct data_record *out)
{
	const bool has_record = stream_next(stream, out);

	if (LIKELY(has_record))
		resolver_learn(resolver, &stream->inputs.current, out);
	if (UNLIKELY(!has_record || stream->coverage.file.records % RECORDS_PER_CHECK == 0) && resolver &&
	    resolver_has_failed(resolver))
		failures_no_memory(stream->failures);
	return has_record;
}

#endif
