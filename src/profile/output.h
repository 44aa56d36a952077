/*
 * output.h - where a format puts its text, which need not all be in memory at once.
 */
#ifndef FASTREC_PROFILE_OUTPUT_H
#define FASTREC_PROFILE_OUTPUT_H

#include "base/container/buf.h"

struct profile_output {
	struct buf *text;
	/* Called before each row. It may write and empty `text`, and returns false to have the other rows skipped. */
	bool (*drain)(void *context);
	void *context;
};

#endif
