/*
 * folder.h - finds the recordings in a folder, and puts them in time order.
 *
 * A recording is known by its signature. A file with a stamp in its name counts without one, so that damage is
 * reported. Hidden entries do not count, nor does an unpacked file beside a recording of the same time.
 */
#ifndef FASTREAD_INPUT_FOLDER_H
#define FASTREAD_INPUT_FOLDER_H

#include "fastread/input/input_list.h"

#define DEFAULT_INPUT "perf.data"
#define STAMP_DIGITS 16 /* in the name of a rotated file */

enum folder_use {
	FOLDER_ALL,
	FOLDER_ROTATED, /* only the stamped files and DEFAULT_INPUT */
};

/*
 * Appends them to the list, or the folder itself if it is one recording, as `perf record --threads` makes. The path
 * must outlive the list. The notifier is warned of files that cannot be looked into. Returns 0 or a negative errno.
 */
int folder_add_sources(struct input_list *sources, const char *path, enum folder_use use,
		       const struct notifier *notifier, struct error *err);

#endif
