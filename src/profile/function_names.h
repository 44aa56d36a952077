/*
 * function_names.h - finds a profile's frames by a function's name, as people type or paste it.
 */
#ifndef FASTREC_PROFILE_FUNCTION_NAMES_H
#define FASTREC_PROFILE_FUNCTION_NAMES_H

#include "base/container/buf.h"
#include "base/error.h"
#include "profile/profile.h"

/* The length of a symbol without its version, and without the suffix of a compiler's copy, as in "parse.isra.0". */
size_t function_name_length(const char *symbol);

struct function {
	bool *has_frame;     /* by the frame's number */
	uint32_t frame;	     /* one of them */
	size_t symbol_count; /* over 1 for a template's instances, and a compiler's copies */
	struct buf name;     /* the symbol, or what the symbols have in common */
};

/*
 * The name may be mangled, have parameters, and lack template arguments or outer scopes. Returns 0, -ENOMEM, or -ENOENT
 * with the names that are near or that it could mean. Whichever it is, function_free() must follow.
 */
int function_find(struct function *out, const struct profile *profile, const char *typed, struct error *err);
void function_free(struct function *function); /* Zeroed memory is fine. */

#endif
