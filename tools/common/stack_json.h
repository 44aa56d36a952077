/*
 * stack_json.h - the counts of stacks, as both programs give them in JSON.
 */
#ifndef FASTREC_TOOLS_COMMON_STACK_JSON_H
#define FASTREC_TOOLS_COMMON_STACK_JSON_H

#include "common/json.h"
#include "io/format/stack_counts.h"

/* Adds the member "stacks". */
void stack_json_add(struct json *parent, const struct stack_counts *counts);

#endif
