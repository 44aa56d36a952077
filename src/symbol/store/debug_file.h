/*
 * debug_file.h - finds the file that has the symbols or the DWARF that a binary was stripped of.
 */
#ifndef FASTREC_SYMBOL_STORE_DEBUG_FILE_H
#define FASTREC_SYMBOL_STORE_DEBUG_FILE_H

#include "symbol/live/listener.h"

/*
 * Returns a descriptor of a file that has the binary's build id and a part that the copy lacks, or a negative number.
 * It tries /usr/lib/debug/.build-id and the debug link, under our own root and then under those of the process and its
 * ancestors; and the sampled file itself.
 *
 * The recorded process chose the link, the path and its root. So they are followed through no symbolic link, and only
 * to a file that anybody may read or that the sampled file's owner owns.
 */
int debug_file_open(const struct sampled_binary *binary, int copy_fd);

#endif
