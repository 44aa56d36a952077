/*
 * services.h - says which service a thread belongs to, where the user has not.
 */
#ifndef FASTREC_PROFILE_EXPORT_SERVICES_H
#define FASTREC_PROFILE_EXPORT_SERVICES_H

#include "base/container/buf.h"
#include "profile/profile.h"

#define SERVICE_DETAILS (DETAIL_PID | DETAIL_CGROUP)

/*
 * Appends the name of its systemd service, or else of its process, escaped as for a terminal. It is never empty. Names
 * are to be few, so "getty@tty1.service" gives "getty", and "kworker/0:1" gives "kworker".
 */
void service_name(const struct profile_thread *thread, struct buf *out);

#endif
