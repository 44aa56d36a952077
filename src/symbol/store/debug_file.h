/*
 * debug_file.h - finds the file that has the symbols or the DWARF that a binary was stripped of.
 */
#ifndef FASTREC_SYMBOL_STORE_DEBUG_FILE_H
#define FASTREC_SYMBOL_STORE_DEBUG_FILE_H

#include "task/binary_id.h"

/*
 * Returns a descriptor of a file that has the binary's build id and a part that the copy lacks, or a negative number.
 * It tries /usr/lib/debug/.build-id; the debug link, from `path`; and the sampled file, unless sampled_fd is negative.
 *
 * The recorded process chose the link and the path. So they are followed through no symbolic link, and only to a file
 * that anybody may read or that the sampled file's owner owns.
 */
int debug_file_open(const struct binary_id *id, int copy_fd, int sampled_fd, const char *path);

#endif
