"""Each kind of event records what it should, and a refusal says why."""

import os
import platform
import re
import sys
from collections import Counter

import pytest
from harness import STORM_EVENT, PerfData, lacks_hardware, perf, perf_report, perf_script, require, storm_calls
from harness.machine import is_root, paranoid_level

SEVEN_CALLS = "import posix; [posix.getppid() for _ in range(7)]"


def calls(lab):
    return {thread: list(numbers) for thread, numbers in storm_calls(lab.data, None).items()}


@pytest.mark.tracefs
def test_filters_add_up_and_belong_to_the_last_e(lab):
    filters = "--filter", "offset < 10 || offset >= 95", "--filter", "fd == 1000001"
    lab.record("-e", "syscalls:sys_exit_lseek", "-e", STORM_EVENT, *filters, "--", lab.workload("storm"), 2, 100)
    assert calls(lab) == {1: [*range(10), *range(95, 100)]}
    assert (PerfData(lab.data).sample_table()["event"] == 0).sum() == 200


@pytest.mark.tracefs
def test_a_tracepoints_own_period_thins_it(lab):
    storm = lab.workload("storm")
    lab.record("-e", f"{STORM_EVENT}/period=10/", "--", storm, "-p", 1, 100)
    assert calls(lab) == {0: list(range(9, 100, 10))}


@pytest.mark.tracefs
def test_exclude_perf_drops_every_thread_of_the_recorder(lab):
    def own_samples(*flags):
        recorder = lab.start("-a", "-e", "sched:sched_switch", *flags)
        other = lab.run("sleep", 0.05)
        recorder.stop()
        pids = Counter(PerfData(lab.data).sample_table()["pid"].tolist())
        assert pids[other.pid] > 0
        return pids[recorder.pid]

    assert own_samples() > 0
    assert own_samples("--exclude-perf") == 0


@pytest.fixture
def probe(lab):
    group = f"fastrec_{os.getpid()}"
    register = {"x86_64": "%di", "aarch64": "%x0"}.get(platform.machine()) or lacks_hardware("x86-64 or arm64")
    definition = f"{group}:step=marked_step number={register}:u64"
    perf("probe", "-q", "-x", lab.workload("marked"), "-a", definition)
    yield f"{group}:step"
    for process in lab.processes:
        process.close()
    perf("probe", "-q", "-d", f"{group}:step")


@pytest.mark.tracefs
def test_a_uprobe_gives_each_call_with_its_argument(lab, probe):
    lab.record("-e", probe, "--", lab.workload("marked"), 50)
    lines = perf_script(lab.data, "-F", "trace:event,trace,ip,sym")
    assert [int(re.search(r"number=(\d+)", line)[1]) for line in lines] == list(range(50))
    assert all(probe in line and "marked_step" in line for line in lines)


@pytest.mark.tracefs
def test_tracepoints_of_several_systems_print_their_fields(lab):
    events = "sched:sched_process_ex*,syscalls:sys_*_lseek,rcu:rcu_utilization"
    lab.record("-e", events, "--", lab.workload("storm"), 1, 3)
    text = "\n".join(perf_script(lab.data))
    assert text.count("fd: 0x000f4240") == 3
    assert f"sched_process_exec: filename={lab.workload('storm')}" in text
    assert "Start context switch" in text


def test_a_breakpoint_fires_once_for_each_write(lab):
    lab.require_user_recording()
    recorder = lab.record("-e", "mem:0x10000000/8:w:u", "--", lab.workload("marked"), 500, status=None)
    if "no hardware breakpoints" in recorder.stderr:
        lacks_hardware("hardware breakpoints")
    assert Counter(line.split()[-1] for line in perf_script(lab.data, "-F", "ip,sym")) == {"marked_step": 500}


@pytest.mark.tracefs
def test_a_leader_reads_its_members(lab):
    group = "{syscalls:sys_enter_exit_group,syscalls:sys_enter_getppid}:S"
    lab.record("-e", group, "--", "taskset", "-c", min(os.sched_getaffinity(0)), sys.executable, "-S", "-c", SEVEN_CALLS)
    assert len(PerfData(lab.data).samples()) == 1
    periods = [line.split() for line in perf_script(lab.data, "-F", "period,event")]
    assert periods == [["1", "syscalls:sys_enter_exit_group:"], ["7", "syscalls:sys_enter_getppid:"]]


def test_perf_reports_a_sampled_group_beside_a_plain_event(lab):
    lab.require_user_recording()
    lab.record("-e", "{cpu-clock,task-clock}:Su,faults:u", "-g", "--", lab.workload("spin"), 100)
    events = Counter(line.split()[0] for line in perf_script(lab.data, "-F", "event"))
    assert events["cpu-clock:"] > 10 and events["task-clock:"] > 10 and events["faults:u:"] > 0
    assert "spin_hot" in perf_report(lab.data, "--group")


@pytest.mark.parametrize("user", [True, pytest.param(False, marks=pytest.mark.root)], ids=["user", "root"])
@pytest.mark.parametrize("mode", ["fp", "dwarf"])
def test_call_graphs_reach_main(lab, mode, user):
    lab.require_user_recording()
    lab.record("--call-graph", mode, "-F", 500, "--", lab.workload("spin"), 100, user=user)
    stacks = "\n".join(perf_script(lab.data, "--no-inline", "-F", "ip,sym")).split("\n\n")
    whole = [stack for stack in stacks if re.search(r"spin_hot\n.*spin_outer\n.*main", stack)]
    assert len(whole) > len(stacks) / 2 > 2
    assert "spin_outer" in perf_report(lab.data, "--no-inline")


def require_default_paranoia():
    require(paranoid_level() == 2, "kernel.perf_event_paranoid at 2")


def test_an_ordinary_users_events_are_renamed(lab):
    require_default_paranoia()
    lab.record("-e", "cs,faults/period=2/", "--", "true", user=True)
    assert PerfData(lab.data).event_names[:2] == ["cs:u", "faults/period=2/u"]


def expect_refusal(lab, args, status, words, wrapper=(), **options):
    lab.data.write_text("earlier")
    if options.get("user") and is_root():
        os.chown(lab.data, 65534, 65534)
    recorder = lab.run(*wrapper, lab.fastrec, *args, "--", "true", status=status, **options)
    assert words in recorder.stderr
    assert [path.read_text() for path in lab.dir.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    "args, status, words",
    [
        (["-a"], 255, "perf_event_paranoid is 2, which forbids recording whole CPUs"),
        (["-e", "cs:k"], 255, "forbids recording the kernel"),
        (["--phys-data"], 255, "forbids --phys-data"),
        (["--namespaces"], 255, "--namespaces needs a capability"),
        (["-p", 1], 255, "belongs to another user"),
        (["-e", "sched:sched_switch"], 129, "root"),
    ],
)
def test_an_ordinary_user_is_told_what_is_missing(lab, args, status, words):
    require_default_paranoia()
    expect_refusal(lab, args, status, words, user=True)


def test_seccomp_is_named_as_the_cause(lab):
    expect_refusal(lab, [], 255, "seccomp", wrapper=[lab.workload("refuse_call"), "perf_event_open"])


@pytest.mark.tracefs
@pytest.mark.parametrize(
    "args, status, words",
    [
        (["-e", "cpu-clok"], 129, "did you mean 'cpu-clock'"),
        (["-e", "sched:sched_swich"], 129, "did you mean 'sched:sched_switch'"),
        (["-e", "cs", "--filter", "pid == 1"], 129, "not a tracepoint"),
        (["-e", "sched:sched_switch", "--filter", "nonsense == 1"], 255, "sched/sched_switch/format"),
        (["-e", "sched:sched_switch", "-k", "boottime"], 255, "cannot be stamped with that clock"),
        (["-e", "cs", "-b"], 255, "need a hardware event"),
        (["--call-graph", "fp,60000"], 255, "perf_event_max_stack"),
        (["-F", 99, "-c", 1], 234, "both set how often"),
        (["-F", 10**8, "--strict-freq"], 234, "perf_event_max_sample_rate"),
        pytest.param(["-e", "instructions"], 255, "no hardware counters", marks=pytest.mark.no_pmu),
    ],
)
def test_a_refusal_names_its_cause(lab, args, status, words):
    expect_refusal(lab, args, status, words)


@pytest.mark.tracefs
@pytest.mark.program("unshare")
def test_tracefs_is_mounted_when_it_is_not(lab):
    script = 'umount -l -a -t tracefs,debugfs; test ! -e /sys/kernel/tracing/events && exec "$@"'
    storm = lab.workload("storm")
    own_mounts = "unshare", "--mount", "--propagation", "private", "sh", "-c", script, "sh"
    lab.run(*own_mounts, lab.fastrec, "-e", STORM_EVENT, "--", storm, 1, 5)
    assert calls(lab) == {0: list(range(5))}


def with_descriptors(count):
    return "setpriv", "--bounding-set=-sys_resource", "prlimit", f"--nofile={count}:{count}"


def descriptors_needed(lab, *args):
    """What the recorder says that it needs, under a limit that holds its rings and cgroups but not its events."""
    limit = 8 * os.cpu_count() + 250
    refused = lab.run(*with_descriptors(limit), lab.fastrec, *args, "--", "true", status=255)
    return int(re.search(r"need (\d+) file descriptors", refused.stderr)[1])


@pytest.mark.root
@pytest.mark.cpus(2)
def test_cpus_that_are_left_out_need_no_descriptors(lab):
    args = "-e", ",".join(["dummy"] * 200), "-m", 8
    limit = descriptors_needed(lab, "-a", *args) - 100
    lab.run(*with_descriptors(limit), lab.fastrec, "-C", 0, *args, "--", "true")
    assert len(PerfData(lab.data).attrs) == 201


@pytest.mark.root
def test_the_descriptors_said_to_be_needed_are_enough_with_cgroups(lab):
    args = "-a", "-e", ",".join(["dummy"] * 200), "-G", "/", "-m", 8
    lab.run(*with_descriptors(descriptors_needed(lab, *args)), lab.fastrec, *args, "--", "true")
    assert len(PerfData(lab.data).attrs) == 201


@pytest.mark.root
@pytest.mark.cpus(2)
def test_an_event_that_counts_on_none_of_the_chosen_cpus_is_named(lab):
    made_up_pmu = (
        "d=/sys/bus/event_source/devices && mount -t tmpfs none $d && mkdir $d/socket && "
        'echo 1 >$d/socket/type && echo 0 >$d/socket/cpumask && exec "$@"'
    )

    def messages(cpus):
        wrapper = "unshare", "--mount", "sh", "-c", made_up_pmu, "sh"
        return lab.run(*wrapper, lab.fastrec, "-C", cpus, "-e", "socket/config=0/,cs", "--", "true").stderr

    assert "'socket/config=0/' is left out, as it counts on none of the CPUs in -C; add one of 0" in messages("1")
    assert "left out" not in messages("0-1")
