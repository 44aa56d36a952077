/*
 * exit_watch.h - tells when every task of -p, -t and -u has exited.
 *
 * It uses pidfds, and looks at /proc now and then for tasks that the kernel has no pidfd for.
 */
#ifndef FASTREC_CORE_TARGET_EXIT_WATCH_H
#define FASTREC_CORE_TARGET_EXIT_WATCH_H

#include "base/error.h"
#include "core/common/settings.h"

struct exit_watch;

/* Adds descriptors to the epoll set that become readable when exit_watch_all_gone() is worth calling. */
int exit_watch_create(struct exit_watch **out, const struct target_settings *target, int epoll_fd, struct error *err);
void exit_watch_destroy(struct exit_watch *watch); /* NULL is fine. */

bool exit_watch_all_gone(struct exit_watch *watch);

#endif
