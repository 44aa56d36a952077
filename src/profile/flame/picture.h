/*
 * picture.h - a flame graph as an SVG picture without scripts. Its size is bounded whatever the profile's is.
 */
#ifndef FASTREC_PROFILE_FLAME_PICTURE_H
#define FASTREC_PROFILE_FLAME_PICTURE_H

#include "profile/flame/graph.h"
#include "profile/output.h"

/* Draws the graph's first measure, which it must have. Returns 0 or -ENOMEM. */
int flame_picture_write(const struct flame_graph *graph, const struct profile_output *output);

#endif
