/*
 * markup.h - text for HTML and XML.
 */
#ifndef FASTREC_PROFILE_FLAME_MARKUP_H
#define FASTREC_PROFILE_FLAME_MARKUP_H

#include "base/container/buf.h"

/* Appends text that escape_terminal() wrote, as the content of an element. */
void markup_append(struct buf *out, const char *text, size_t size);

/* The same for any bytes. */
void markup_escape(struct buf *out, const char *text);

#endif
