#include "fastread/select/name_match.h"

#include <criterion/criterion.h>

Test(name_match, comms)
{
	cr_expect(comm_matches("systemd-journald", "systemd-journal"));
	cr_expect(comm_matches("GC Thread of 1", "GC Thread of 1 "));
	cr_expect(comm_matches("kworker/*", "kworker/u4:1"));
	cr_expect(comm_matches("[ET_NET 0]", "[ET_NET 0]"));
	cr_expect_not(comm_matches("systemd", "systemd-journal"));
	cr_expect_not(comm_matches("systemd-journald", "systemd"));
}

Test(name_match, cgroups)
{
	cr_expect(cgroup_matches("/", "/"));
	cr_expect(cgroup_matches("/sys/fs/cgroup", "/a/b"));
	cr_expect(cgroup_matches("a/b/", "/a/b/c"));
	cr_expect(cgroup_matches("b", "/a/b/c"));
	cr_expect(cgroup_matches("docker-3f*", "/system.slice/docker-3f9a.scope/init"));
	cr_expect(cgroup_matches("a\\x2db.slice", "/a\\x2db.slice"));
	cr_expect_not(cgroup_matches("/b", "/a/b"));
	cr_expect_not(cgroup_matches("a", "/ab"));
	cr_expect_not(cgroup_matches("/a/b", "/a"));
}

Test(name_match, events)
{
	cr_expect(event_matches("CPU-clock", "cpu-clock:ppp"));
	cr_expect(event_matches("cycles:u", "cycles:uppp"));
	cr_expect(event_matches("cycles", "cpu_core/cycles/P"));
	cr_expect(event_matches("page-faults", "page-faults/period=1/"));
	cr_expect(event_matches("sched_switch", "sched:sched_switch"));
	cr_expect(event_matches("sched:*", "sched:sched_switch"));
	cr_expect(event_matches("{cycles", "cycles") && event_matches("faults}:S", "faults"));
	cr_expect(event_matches("off-cpu", "offcpu-time"));
	cr_expect_not(event_matches("cycles:k", "cycles:u"));
	cr_expect_not(event_matches("cpu", "cpu-clock"));
	cr_expect_not(event_matches("u", "cycles:u"));
	cr_expect_not(event_matches("sched:sched_wake", "sched:sched_wakeup"));
	cr_expect_not(event_matches("syscalls:sys_enter_read", "syscalls:sys_enter_readv"));
}
