"""Attaching to tasks, CPUs, users and cgroups."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from harness import SANITIZED, STORM_EVENT, PerfData, check_storm, require, storm_calls

pytestmark = pytest.mark.tracefs

CROWD, CALLS = 24, 5


def threads_of(pid):
    return sorted(int(name) for name in os.listdir(f"/proc/{pid}/task"))


@pytest.fixture
def tracepoints_stay_open(lab):
    """The kernel takes tens of milliseconds over closing a tracepoint's last descriptor."""
    holder = lab.hold("storm", 1, 0)
    lab.start("-p", holder.pid, "-e", f"{STORM_EVENT},syscalls:sys_exit_lseek", "-o", "holder.data")


@pytest.mark.parametrize(
    "events, attaches", [(STORM_EVENT, 100)] * 2 + [(f"{{{STORM_EVENT},syscalls:sys_exit_lseek}}", 30)]
)
def test_attaching_to_a_process_that_churns_threads_is_exact(lab, tracepoints_stay_open, events, attaches):
    churn = lab.spawn(lab.workload("churn"), stdin=subprocess.PIPE)
    for done in range(1, 1 + (5 if SANITIZED else attaches)):
        recorder = lab.start("-p", churn.pid, "-e", events, "-B")
        os.write(churn.popen.stdin.fileno(), b"x")
        churn.wait_for(lambda: churn.stdout.count("done") == done, "the calls")
        recorder.stop()
        check_storm(lab.data, churn.pid, CROWD, CALLS)
        data = PerfData(lab.data)
        assert data.note.samples == CROWD * CALLS * events.count("lseek")
        named = {record.tid for record in data.records("COMM", "FORK")}
        assert set(data.sample_table()["tid"]) <= named
        assert recorder.stderr.count("skipped") <= 1


def test_one_thread_is_recorded_until_it_exits(lab):
    storm = lab.hold("storm", 3, 100)
    recorder = lab.start("-t", threads_of(storm.pid)[-1], "-e", STORM_EVENT)
    storm.go()
    assert recorder.wait() == 0
    assert [len(numbers) for numbers in storm_calls(lab.data, storm.pid).values()] == [100]


def test_a_thread_named_twice_is_recorded_once(lab):
    storm = lab.hold("storm", 2, 100)
    recorder = lab.start("-p", f"{storm.pid},{storm.pid}", "-t", threads_of(storm.pid)[-1], "-e", STORM_EVENT)
    storm.go()
    assert recorder.wait() == 0
    check_storm(lab.data, storm.pid, 2, 100)


def test_recording_goes_on_until_the_last_target_has_gone(lab):
    first, second = lab.hold("storm", 1, 10), lab.hold("storm", 1, 20)
    recorder = lab.start("-p", f"{second.pid},{first.pid}", "-e", STORM_EVENT)
    first.go().wait()
    recorder.wait_for(lambda: PerfData(lab.data).note.samples == 10, "a checkpoint")
    second.go()
    assert recorder.wait() == 0
    check_storm(lab.data, second.pid, 1, 20)


def test_a_uid_needs_no_passwd_entry(lab):
    uid = 3_000_000 + os.getpid()
    as_user = ("setpriv", f"--reuid={uid}", lab.workload("storm"), "-w", 2, 100)
    theirs = lab.spawn(*as_user, stdin=subprocess.PIPE)
    theirs.wait_for(lambda: "ready" in theirs.stdout, "the storm")
    recorder = lab.start("-u", uid, "-e", STORM_EVENT)
    lab.run(lab.workload("storm"), 1, 100)
    theirs.go()
    assert recorder.wait() == 0
    check_storm(lab.data, None, 2, 100)


@pytest.mark.cpus(2)
@pytest.mark.parametrize("with_pid", [False, True])
def test_only_the_chosen_cpu_is_sampled(lab, with_pid):
    cpu = sorted(os.sched_getaffinity(0))[1]
    storm = lab.hold("storm", "-p", 2, 100)
    recorder = lab.start("-C", cpu, *(["-p", storm.pid] if with_pid else []), "-e", STORM_EVENT)
    storm.go().wait()
    recorder.signal(signal.SIGINT)
    recorder.wait()
    assert {thread: len(calls) for thread, calls in storm_calls(lab.data, storm.pid).items()} == {1: 100}
    assert set(PerfData(lab.data).sample_table()["cpu"]) == {cpu}


def test_only_the_chosen_cgroup_is_sampled(lab):
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [fields[1] for fields in mounts if fields[2] == "cgroup2"]
    require(roots, "cgroup2")
    cgroup = Path(roots[0]) / lab.dir.parent.name
    cgroup.mkdir()
    inside = lab.hold("storm", 2, 100)
    try:
        (cgroup / "cgroup.procs").write_text(str(inside.pid))
        recorder = lab.start("-a", "-e", STORM_EVENT, "-G", cgroup.name)
        lab.run(lab.workload("storm"), 1, 100)
        inside.go().wait()
        recorder.stop()
    finally:
        inside.close()
        cgroup.rmdir()
    check_storm(lab.data, None, 2, 100)


def test_the_descriptor_limit_is_raised_or_the_need_is_named(lab):
    storm = lab.hold("storm", 100, 1)
    arguments = ("-p", storm.pid, "-e", STORM_EVENT)
    unraisable = ("setpriv", "--bounding-set=-sys_resource", "prlimit", "--nofile=200:200")
    refused = lab.run(*unraisable, lab.fastrec, *arguments, status=255)
    assert "file descriptors, but the limit is 200" in refused.stderr and not lab.data.exists()

    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    recorder = lab.start(*arguments, wrapper=("prlimit", f"--nofile=9:{hard}"))
    storm.go()
    assert recorder.wait() == 0
    check_storm(lab.data, storm.pid, 100, 1)


def test_default_rings_shrink_to_the_lock_limit_and_explicit_ones_are_refused(lab):
    limited = ("setpriv", "--bounding-set=-ipc_lock", "prlimit", "--memlock=1048576", lab.fastrec)
    recorder = lab.run(*limited, "-v", "-e", STORM_EVENT, "--", lab.workload("storm"), 1, 100)
    assert "rings of 16384 KiB" not in recorder.stderr
    check_storm(lab.data, None, 1, 100)
    refused = lab.run(*limited, "-m", "64M", "true", status=255)
    assert "limited to 1024 KiB" in refused.stderr
