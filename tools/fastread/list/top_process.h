/*
 * top_process.h - finds the process with the most samples in a file. Zeroed memory has seen none.
 */
#ifndef FASTREAD_LIST_TOP_PROCESS_H
#define FASTREAD_LIST_TOP_PROCESS_H

#include "symbol/tasks.h"

struct process_count {
	uint32_t pid;
	uint64_t running, waiting; /* samples */
	char name[16];		   /* at its last sample; "" if it had none */
	bool is_name_current;
};

struct top_process {
	struct map64 by_pid; /* each is an offset in `counts`, plus 1 */
	struct buf counts;
	struct process_count *last;
};

/* Leaves it ready for the next file. */
void top_process_free(struct top_process *top);

/* Returns false if out of memory. */
bool top_process_count(struct top_process *top, const struct tasks *tasks, const struct sample *sample, bool is_wait);

/* Takes any other record. */
void top_process_learn(struct top_process *top, const struct data_record *record);

/* Waits decide only where no process has run. The idle task is no process. NULL if there is none. */
const struct process_count *top_process_find(const struct top_process *top);

#endif
