/*
 * sample_flags.h - the words that say what a sample holds, shared by options and terms.
 */
#ifndef FASTREC_CORE_EVENT_SYNTAX_SAMPLE_FLAGS_H
#define FASTREC_CORE_EVENT_SYNTAX_SAMPLE_FLAGS_H

#include "core/event/event.h"
#include "io/format/sample.h"

/* Bits of branch_sample_type that the kernel headers of older systems lack. */
#define BRANCH_HARDWARE_INDEX (UINT64_C(1) << 17)
#define BRANCH_SAVE_PRIVILEGE (UINT64_C(1) << 18)

int parse_call_graph_mode(const char *text, size_t length, enum call_graph *mode, struct error *err);
int parse_stack_bytes(const char *text, uint32_t *bytes, struct error *err); /* rounds up to a multiple of 8 */
int parse_max_stack(const char *text, uint32_t *frames, struct error *err);

#endif
