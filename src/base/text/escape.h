/*
 * escape.h - appends text that nobody vouches for, such as a command name or a path, in a form safe for its reader.
 *
 * Well-formed, printable UTF-8 is copied. What counts as unprintable: the C0 and C1 controls, DEL, the line and
 * paragraph separators, and the marks that change the direction of text. The result is always well-formed UTF-8.
 */
#ifndef FASTREC_BASE_TEXT_ESCAPE_H
#define FASTREC_BASE_TEXT_ESCAPE_H

#include "base/container/buf.h"

/* One line for a terminal. Writes \n, \r, \t and \\, and \xNN for each other unprintable or ill-formed byte. */
void escape_terminal(struct buf *out, const char *text);
void escape_terminal_bytes(struct buf *out, const void *bytes, size_t size);

/* One frame of a folded stack: as for a terminal, and the separator ';' becomes \x3b. */
void escape_folded(struct buf *out, const char *text);

/* A JSON string with its quotes. Each ill-formed byte becomes U+FFFD. */
void escape_json(struct buf *out, const char *text);

#endif
