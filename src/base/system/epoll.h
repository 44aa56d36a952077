/*
 * epoll.h - gathers descriptors and timers into an epoll set, which polls as readable when any of them does.
 */
#ifndef FASTREC_BASE_SYSTEM_EPOLL_H
#define FASTREC_BASE_SYSTEM_EPOLL_H

#include "base/error.h"
#include "base/time/clock.h"

/* Returns the set's descriptor. */
int epoll_set_create(struct error *err);

/* Returns 0 or a negative errno. Adding a member again is fine. */
int epoll_set_add(int epoll_fd, int fd);
void epoll_set_remove(int epoll_fd, int fd);

/* Returns the descriptor of a new timer in the set. It runs on through a suspend. */
int epoll_set_add_timer(int epoll_fd, struct error *err);

/* Makes the timer unreadable until delay_ns from now; with 0, for good. */
void epoll_set_arm_timer(int timer_fd, uint64_t delay_ns);

/* A member that is readable now, or -1. */
int epoll_set_next(int epoll_fd);

#endif
