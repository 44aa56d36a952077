/*
 * folded.h - a profile's stacks, one to a line: the frames from the outermost with ';' between them, and the weight.
 */
#ifndef FASTREC_PROFILE_FOLDED_H
#define FASTREC_PROFILE_FOLDED_H

#include "profile/output.h"
#include "profile/profile.h"

/* The profile is by_stack. Returns 0 or -ENOMEM. */
int folded_write(struct profile *profile, const struct profile_output *output);

#endif
