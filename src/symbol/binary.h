/*
 * binary.h - takes the symbols of programs, libraries and the vdso from their ELF files and debug files.
 *
 * Each function adds symbols and segments to the DSO and returns NULL, or returns why it cannot.
 */
#ifndef FASTREC_SYMBOL_BINARY_H
#define FASTREC_SYMBOL_BINARY_H

#include "symbol/dso.h"

/* Paths are looked up under symfs, unless that is NULL. */
const char *binary_load_file(struct dso *dso, const char *symfs);

/* Without a recorded build id, this process's vdso is used if the kernel's release is the same. */
const char *binary_load_vdso(struct dso *dso, bool same_release);

#endif
