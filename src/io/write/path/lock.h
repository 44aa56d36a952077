/*
 * lock.h - advisory locks on a file or a folder, which tell who holds them and leave nothing behind.
 *
 * A lock is an open file description's read lock on one byte, far past any data; the byte's offset is a key followed
 * by the holder's pid. It ends with the last descriptor of that description, so at the holder's death, but not when
 * another descriptor of the same file is closed. Where there are no such locks, every lock seems free.
 */
#ifndef FASTREC_IO_WRITE_PATH_LOCK_H
#define FASTREC_IO_WRITE_PATH_LOCK_H

#include <stdint.h>
#include <sys/types.h>

/* The key of a file that is being written. A folder has one key for each output name in it. */
#define LOCK_KEY_FILE UINT64_MAX

/* Takes the lock without asking who has it, as suits a new file. fd is open for reading. */
void lock_set(int fd, uint64_t key);
void lock_clear(int fd);

/* The pid of another holder, in its own pid namespace, or 0. */
pid_t lock_holder(int fd, uint64_t key);

/*
 * Takes the lock and returns 0, or returns the pid of its holder. It waits up to a second, since a process keeps its
 * locks for a moment after it is killed. Of several that ask at once for a free lock, exactly one gets it.
 */
pid_t lock_acquire(int fd, uint64_t key);

#endif
