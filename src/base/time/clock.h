/*
 * clock.h - reads the system's clocks in nanoseconds.
 *
 * The pipeline learns the time only here, so a simulation can link its own clock in place of clock.c.
 */
#ifndef FASTREC_BASE_TIME_CLOCK_H
#define FASTREC_BASE_TIME_CLOCK_H

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS (1000 * NS_PER_US)
#define NS_PER_S (1000 * NS_PER_MS)

/* Later than any time; as a timeout, no limit. */
#define TIME_NEVER UINT64_MAX

uint64_t clock_now_ns(clockid_t clock);

static inline struct timespec timespec_from_ns(uint64_t time_ns)
{
	return (struct timespec){ .tv_sec = (time_t)(time_ns / NS_PER_S), .tv_nsec = (int32_t)(time_ns % NS_PER_S) };
}

static inline uint64_t ns_from_timespec(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

#endif
