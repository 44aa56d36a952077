/*
 * folder.h - steps through a folder, and tells its end from a shortage.
 */
#ifndef FASTREC_TASK_PROC_FOLDER_H
#define FASTREC_TASK_PROC_FOLDER_H

#include "base/system/resource_error.h"

#include <dirent.h>

/* Returns 1 with an entry, 0 at the end or if the folder has gone, or a shortage. */
static inline int folder_next(DIR *folder, const struct dirent **out)
{
	errno = 0;
	*out = readdir(folder);
	return *out ? 1 : resource_error_or(-errno, 0);
}

#endif
