/*
 * stack_advice.h - warns of stacks that are not whole, with the cause and the remedy.
 */
#ifndef FASTREAD_REPORT_STACK_ADVICE_H
#define FASTREAD_REPORT_STACK_ADVICE_H

#include "fastread/cli/printer.h"
#include "fastread/input/read_stats.h"
#include "symbol/resolver.h"

/* Call it once the stacks of all samples have been walked. */
void stack_advice_give(struct resolver *resolver, const struct read_stats *total, struct printer *printer);

#endif
