/*
 * duplicates.h - finds the inputs that are an earlier one by another path, or have the same bytes.
 *
 * Only inputs of equal size are read for it, and each of those once. Zeroed memory knows of none.
 */
#ifndef FASTREAD_INPUT_DUPLICATES_H
#define FASTREAD_INPUT_DUPLICATES_H

#include "io/read/recording.h"

struct duplicates {
	struct dictionary by_size;    /* each points to the first struct recording of that size, until that is hashed */
	struct dictionary by_content; /* each points to a name */
};

void duplicates_free(struct duplicates *duplicates);

/*
 * Sets *original to the name of the earlier input that this one repeats, or to NULL. The name must outlive
 * `duplicates`, and so must the path unless is_fleeting. A pipe repeats nothing. Returns 0 or -ENOMEM.
 */
int duplicates_add(struct duplicates *duplicates, const struct recording *recording, bool is_fleeting,
		   const char **original);

#endif
