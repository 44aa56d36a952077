/*
 * page.h - a flame graph as one HTML page that needs nothing else. web/data.js reads the data that it holds.
 */
#ifndef FASTREC_PROFILE_FLAME_PAGE_H
#define FASTREC_PROFILE_FLAME_PAGE_H

#include "profile/flame/graph.h"
#include "profile/output.h"

#define FLAME_PAGE_START_SIZE 256

/* Whether a file that starts with this text, of that size or less, is such a page. */
bool flame_is_page(const char *start);

/* The graph has a measure. Returns 0 or -ENOMEM. */
int flame_page_write(const struct flame_graph *graph, const struct profile_output *output);

#endif
