/*
 * stderr_queue.h - writes to standard error on a thread of its own, so that nobody else waits for its reader.
 *
 * The descriptor's mode is never changed, as the command shares it. A message that finds the queue full is dropped and
 * counted, and the count is written once there is room again.
 *
 * Threads: any, real-time ones included, may put a message or set the status. The rest is for the main thread.
 * Memory:  static, as there is one standard error. Pages are touched only as far as the backlog reaches.
 */
#ifndef FASTREC_TOOL_STDERR_QUEUE_H
#define FASTREC_TOOL_STDERR_QUEUE_H

#include "base/util.h"

#include <stdbool.h>

#define STDERR_QUEUE_BYTES (2 * MIB)

/*
 * Starts the thread. Call it after the last fork() and before any other thread starts. Until then, or if there can be
 * no thread, callers write what standard error takes at once.
 */
void stderr_queue_start(void);

/* Queues whole lines, given as parts that end with NULL. An important message may use room that is kept from others. */
void stderr_queue_put(const char *const *parts, bool important);

/* Makes all later messages important, as the last of a run are. */
void stderr_queue_open_reserve(void);

/* Replaces the status line, which is drawn once the queue is empty and erased before a message. "" removes it. */
void stderr_queue_set_status(const char *text);

/* Leaves the status line where it is, as a background job must: the shell has written over it. */
void stderr_queue_forget_status(void);

/* Lets the thread catch up, unless it is blocked, so that messages come before what another process does next. */
void stderr_queue_settle(void);

/* Waits until all is written. It drops the rest once the reader has taken nothing for 2 s, or at a stop signal. */
void stderr_queue_flush(void);

/* Whether a write would have to wait now. */
bool stderr_queue_is_blocked(void);

/* How many messages have been dropped. */
uint64_t stderr_queue_dropped(void);

#endif
