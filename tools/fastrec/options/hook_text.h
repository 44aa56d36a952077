/*
 * hook_text.h - keeps the text of hooks, which may hold a token, out of recordings and messages.
 */
#ifndef FASTREC_TOOL_HOOK_TEXT_H
#define FASTREC_TOOL_HOOK_TEXT_H

#include "fastrec/options/options.h"

#define HOOK_TEXT_STAND_IN "(left out)"

/*
 * Returns a copy of the command line that the options were parsed from, in which each hook's text is the stand-in.
 * It is one allocation, for free(); NULL if out of memory.
 */
char **hook_text_strip(const struct options *options, int argc, char *const *argv);

/* Takes out of an error's message what follows --on-start, --on-file or --on-end in an argument that it quotes. */
void hook_text_strip_error(char *const *argv, struct error *err);

#endif
