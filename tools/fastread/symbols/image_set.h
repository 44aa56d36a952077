/*
 * image_set.h - one image for each thing that the recording maps, however many processes map it.
 */
#ifndef FASTREAD_SYMBOLS_IMAGE_SET_H
#define FASTREAD_SYMBOLS_IMAGE_SET_H

#include "fastread/dictionary.h"
#include "fastread/symbols/image.h"
#include "io/read/data_info.h"
#include "task/table.h"

/* Zeroed memory is an empty set. A failed allocation sticks in images.failed. */
struct image_set {
	struct dictionary images;	/* each entry points to one */
	struct dictionary names;	/* the one copy of each name */
	struct dictionary recorded_ids; /* by path, of the current input */
	struct buf scratch;
};

void image_set_free(struct image_set *set);

/* Learns the build ids that this input lists after its first known_bytes. If that is 0, they replace all others. */
void image_set_learn_ids(struct image_set *set, const struct data_info *info, size_t known_bytes);

/* Both return NULL if out of memory. A new image is not loaded yet. */
struct image *image_set_mapped(struct image_set *set, const struct task_mapping *mapping, bool in_kernel, uint32_t pid);
struct image *image_set_bare(struct image_set *set, const char *name, const char *problem);

#endif
