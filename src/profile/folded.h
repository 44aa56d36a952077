/*
 * folded.h - a profile's stacks, one to a line: the frames from the outermost with ';' between them, and the weight.
 */
#ifndef FASTREC_PROFILE_FOLDED_H
#define FASTREC_PROFILE_FOLDED_H

#include "profile/output.h"
#include "profile/profile.h"

#define FOLDED_DETAILS (DETAIL_SYMBOL | DETAIL_CALLERS | DETAIL_COMMAND)

/* The profile has FOLDED_DETAILS, and may have DETAIL_INLINED. Returns 0 or -ENOMEM. */
int folded_write(const struct profile *profile, const struct profile_output *output);

#endif
