/*
 * mount_copy.h - lets a file system be unmounted while one of its files is open, through a private copy of the mount.
 */
#ifndef FASTREC_SYMBOL_LIVE_MOUNT_COPY_H
#define FASTREC_SYMBOL_LIVE_MOUNT_COPY_H

#include "base/threads/thread.h"
#include "task/proc/mapped_file.h"

/*
 * Replaces *fd with another descriptor of the same file, or leaves it. It needs CAP_SYS_ADMIN. For a mount in the
 * namespace of one of the place's processes it also needs CAP_SYS_CHROOT, and waits for a thread of that priority.
 * A copy takes an RCU grace period, which a root file system is not worth.
 */
void reopen_through_mount_copy(int *fd, const struct mapped_place *place, struct thread_priority priority);

#endif
