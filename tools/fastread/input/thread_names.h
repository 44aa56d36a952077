/*
 * thread_names.h - follows the names of threads, for those who need no mappings.
 */
#ifndef FASTREAD_INPUT_THREAD_NAMES_H
#define FASTREAD_INPUT_THREAD_NAMES_H

#include "symbol/tasks.h"

/* Takes each kernel record. Returns 0 or -ENOMEM. */
static inline int thread_names_learn(struct tasks *tasks, const struct recording *recording,
				     const struct data_record *record)
{
	const uint32_t type = record->header->type;

	if (UNLIKELY(tasks_at_start(tasks, recording))) {
		const int rc = tasks_begin(tasks, recording);

		if (rc < 0)
			return rc;
	}
	if (type != PERF_RECORD_COMM && type != PERF_RECORD_FORK && type != PERF_RECORD_EXIT)
		return 0;
	return tasks_learn(tasks, recording, record);
}

#endif
