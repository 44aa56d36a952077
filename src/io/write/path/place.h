/*
 * place.h - a name in a folder that is held open, so that it is still found after the folder is renamed.
 *
 * Threads: any, between place_open() and place_close().
 */
#ifndef FASTREC_IO_WRITE_PATH_PLACE_H
#define FASTREC_IO_WRITE_PATH_PLACE_H

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

struct place {
	char path[PATH_MAX]; /* as given */
	const char *name;    /* its last part; so a place must not move */
	int folder_fd;	     /* O_PATH if the folder may not be read */
	struct stat folder;
};

/* Opens the folder that holds path. Returns 0 or a negative errno; call place_close() either way. */
int place_open(struct place *place, const char *path);
void place_close(struct place *place);

/* Whether the folder has an entry of that name. Links are not followed. If not, errno says why. */
bool place_look_up(const struct place *place, const char *name, struct stat *entry);

/*
 * Writes and returns a path that leads to `name` in the folder now. It is spelt as the given path was for as long as
 * that leads to the folder, and is absolute after that.
 */
const char *place_path(const struct place *place, const char *name, char path[static PATH_MAX]);

#endif
