/*
 * producers.h - the threads that fill the rings, and their account of what they wrote.
 */
#ifndef FASTREC_BENCH_STRESS_PRODUCERS_H
#define FASTREC_BENCH_STRESS_PRODUCERS_H

#include "stress/dice.h"
#include "stress/options.h"

/* One ring's samples so far: as written, or as read back. */
struct account {
	_Alignas(CACHE_LINE) struct mix_cursor cursor;
	uint64_t times_hash;
};

static inline void account_add_time(struct account *account, uint64_t time_ns)
{
	account->times_hash = scramble(account->times_hash + time_ns);
}

/* One for each ring, with no samples yet. NULL if there is no memory; free() it. */
struct account *accounts_create(size_t rings);

/* Names the made-up kernel and tasks, in the first ring. */
void producers_introduce_tasks(const struct options *options);

/* Writes all the records, but for the last if a fault is to be planted. *cpu_ns is what that took. */
int producers_run(const struct options *options, struct account *accounts, uint64_t *cpu_ns, struct error *err);

/* Enters the last record in the first ring's account, and then writes it wrongly. A late one gets early_ns. */
void producers_plant_fault(const struct options *options, struct account *accounts, uint64_t early_ns);

#endif
