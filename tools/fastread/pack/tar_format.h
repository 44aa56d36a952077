/*
 * tar_format.h - what a pack has that other tars do not. tar itself passes over both.
 */
#ifndef FASTREAD_PACK_TAR_FORMAT_H
#define FASTREAD_PACK_TAR_FORMAT_H

#include "io/read/pack.h"

/* An extended attribute of each regular member: the XXH3 of its bytes, in hexadecimal. */
#define TAR_CHECKSUM_NAME "user.fastrec.xxh3"
#define TAR_CHECKSUM_DIGITS 16

/* The last member, which is empty. A tar that is cut between two members looks whole otherwise. */
#define TAR_LAST_MEMBER PACK_STORE "/.fastrec/end-of-pack"

#endif
