"""What other kernels and hardware do to events: hung-up rings, suspends and shared counters."""

import ctypes
import fcntl
import json
import os
import re
import select
from pathlib import Path

import pytest

from harness import STORM_EVENT, PerfData, check_storm, storm_calls
from harness.naming import cpu_ticks, let_run
from harness.process import descriptors

PERF_EVENT_IOC_DISABLE = 0x2401
PIDFD_GETFD = 438


def other_kernel(lab, **behaviour):
    """The environment for a recorder that meets it."""
    library = lab.logs / "other_kernel.so"
    lab.run("gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", Path(__file__).with_name("other_kernel.c"), "-o", library, "-ldl")
    return {"LD_PRELOAD": library, "ASAN_OPTIONS": "abort_on_error=1:verify_asan_link_order=0", **behaviour}


def copies_of_events(pid):
    """Yields a descriptor of our own for each of the process's events."""
    pidfd = os.pidfd_open(pid)
    for number, target in descriptors(pid).items():
        if target.endswith("[perf_event]"):
            fd = ctypes.CDLL(None).syscall(PIDFD_GETFD, pidfd, number, 0)
            if fd >= 0:
                yield fd
                os.close(fd)
    os.close(pidfd)


def is_hung_up(fd):
    poll = select.poll()
    poll.register(fd)
    return any(events & select.POLLHUP for _, events in poll.poll(0))


@pytest.mark.tracefs
def test_a_ring_that_hangs_up_is_reopened(lab):
    owner, storm = lab.hold("storm", 1, 0), lab.hold("storm", "-p", 2, 100_000)
    recorder = lab.start("-p", storm.pid, "-e", STORM_EVENT, env=other_kernel(lab, RING_OWNER=owner.pid))
    first = [os.dup(fd) for fd in copies_of_events(recorder.pid)]
    owner.go().wait()
    assert any(map(is_hung_up, first))
    list(map(os.close, first))
    recorder.wait_for(lambda: not any(map(is_hung_up, copies_of_events(recorder.pid))), "fresh descriptors")

    clock = lab.spawn(lab.workload("spin"), 0)
    before = cpu_ticks(recorder.pid)
    let_run(clock, seconds=0.5)
    assert cpu_ticks(recorder.pid) - before < 0.1 * os.sysconf("SC_CLK_TCK"), "a reader spins"
    clock.close()
    storm.go()
    assert recorder.wait() == 0
    check_storm(lab.data, storm.pid, 2, 100_000)


@pytest.mark.tracefs
@pytest.mark.parametrize("outcome", ["success", "fail"])
def test_after_a_suspend_every_cpu_is_recorded_again(lab, outcome):
    """The kernel stops the events for good, and announces nothing."""
    power = lab.logs / "power"
    (power / "suspend_stats").mkdir(parents=True)
    (power / "state").write_text("freeze mem disk\n")
    for name in ("success", "fail"):
        (power / "suspend_stats" / name).write_text("3\n")
    wrapper = ("unshare", "--mount", "sh", "-c", 'mount --bind "$0" /sys/power && exec "$@"', power)
    cpus = len(os.sched_getaffinity(0))
    storms = [lab.hold("storm", "-p", cpus, 100) for _ in range(2)]
    ours = " || ".join(f"common_pid == {task.name}" for s in storms for task in Path(f"/proc/{s.pid}/task").iterdir())
    recorder = lab.start("-a", "-e", STORM_EVENT, "--filter", ours, "--switch-output", wrapper=wrapper)
    for fd in copies_of_events(recorder.pid):
        fcntl.ioctl(fd, PERF_EVENT_IOC_DISABLE)
    storms[0].go().wait()
    assert not storm_calls(recorder.rotate(), storms[0].pid)

    (power / "suspend_stats" / outcome).write_text("4\n")
    recorder.wait_for(lambda: "the machine was suspended" in recorder.stderr, "the message")
    recorder.wait_for(lambda: len(recorder.rotated()) == 2, "a file with a new reading of the wall clock")
    storms[1].go().wait()
    check_storm(recorder.rotate(), storms[1].pid, cpus, 100)
    recorder.stop()
    assert recorder.stderr.count("warning") == 1


def shares(lab):
    return {event["name"]: event["running_share"] for event in json.loads((lab.dir / "stats.json").read_text())["events"]}


TARGETS = [(), ("-D", 30), ("-e", "{cpu-clock,faults}:Su"), pytest.param(("-a",), marks=pytest.mark.root)]


@pytest.mark.parametrize("options", TARGETS, ids=str)
@pytest.mark.parametrize("halved", [False, True])
def test_an_event_that_runs_part_of_the_time_is_reported_with_its_share(lab, options, halved):
    env = other_kernel(lab, HALF_RUNNING=1) if halved else {}
    command = ("--stats-json", "stats.json", "--", "env", "-u", "LD_PRELOAD", lab.workload("spin"), 150)
    recorder = lab.record(*options, "-e", "cpu-clock:u", "-F", 99, *command, env=env)
    assert shares(lab) and all(share == pytest.approx(0.5 if halved else 1, abs=0.02) for share in shares(lab).values())
    assert bool(re.search(r"'cpu-clock:u' had a counter for only (49|50|51)% of the time", recorder.stderr)) == halved


@pytest.mark.cpus(2)
def test_running_on_a_cpu_that_is_not_recorded_is_no_lack_of_a_counter(lab):
    first, second = sorted(os.sched_getaffinity(0))[:2]
    script = f'taskset -c {first} "$0" 100; taskset -c {second} "$0" 100'
    command = ("sh", "-c", script, lab.workload("spin"))
    recorder = lab.record("-e", f"cpu-clock/cpu={first}/u", "--stats-json", "stats.json", "--", *command)
    assert list(shares(lab).values()) == [pytest.approx(1, abs=0.02)] and "had a counter" not in recorder.stderr


def test_a_run_that_rotates_tells_of_its_share_before_it_ends(lab):
    spin = lab.spawn(lab.workload("spin"), 0)
    recorder = lab.start("-p", spin.pid, "-e", "cpu-clock:u", "--switch-output", env=other_kernel(lab, HALF_RUNNING=1))
    let_run(spin, seconds=0.1)
    assert PerfData(recorder.rotate()).note.samples
    recorder.wait_for(lambda: "had a counter for only" in recorder.stderr, "the warning")
