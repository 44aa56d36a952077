/*
 * name_match.h - whether a recorded name is one that the user asked for. Each `wanted` may have the shell's wildcards.
 */
#ifndef FASTREAD_SELECT_NAME_MATCH_H
#define FASTREAD_SELECT_NAME_MATCH_H

#include <stdbool.h>

/* The kernel keeps 15 bytes of a thread's name, so only as many of a longer one are compared. */
bool comm_matches(const char *wanted, const char *name);

/* The cgroup or one above it. With a leading slash, `wanted` starts at the root; else at any level. */
bool cgroup_matches(const char *wanted, const char *path);

/* In any case of letters. `wanted` may lack the name's modifiers, terms, PMU, or a tracepoint's system. */
bool event_matches(const char *wanted, const char *name);

#endif
