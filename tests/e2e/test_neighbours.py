"""Crowds of threads, tight cgroups and processes that block /proc: the recording goes on, and says what it lost."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import SANITIZED, STORM_EVENT, PerfData, check_storm, perf_script, require, wait_until
from harness.naming import named_samples, unnamed
from harness.stage import MARK_EVENT, Stage

pytestmark = pytest.mark.tracefs

MIB = 1 << 20
WITHOUT_PRIORITY = ("prlimit", "--rtprio=0", "--nice=0", "setpriv", "--bounding-set=-sys_nice")


def stats(lab):
    return json.loads((lab.dir / "stats.json").read_text())


def threads_of(pid):
    return {(task / "comm").read_text().strip(): int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()}


def realtime_priorities(pid):
    return {name: os.sched_getparam(tid).sched_priority for name, tid in threads_of(pid).items()}


def require_realtime(lab):
    require(lab.run("chrt", "--fifo", 1, "true", status=None).status == 0, "real-time priorities")


def private_bytes(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


@pytest.mark.exclusive
@pytest.mark.parametrize("options", [(), ("--switch-max-bytes=64M", "--switch-output=1M")], ids=["one file", "capped"])
def test_a_crowd_that_wakes_at_once_loses_nothing(lab, options):
    require_realtime(lab)
    threads, calls = min(1000 * len(os.sched_getaffinity(0)), 4000), 50 if SANITIZED else 500
    # As the recorder's child, since the scheduler may give each session a share of its own.
    lab.record("-e", STORM_EVENT, *options, "--", lab.workload("storm"), "-w", threads, calls)
    check_storm(sorted(lab.dir.glob("perf.data*")), None, threads, calls)


@pytest.mark.exclusive
def test_a_crowd_that_starves_the_recorder_is_named_as_the_cause(lab):
    one_cpu = ("taskset", "-c", min(os.sched_getaffinity(0)))
    crowd = (lab.workload("storm"), "-w", 1000, 1000)
    recorder = lab.run(*WITHOUT_PRIORITY, *one_cpu, lab.fastrec, "-e", STORM_EVENT, "-m", "256K", "--", *crowd)
    assert re.search(r"the kernel lost \d+ samples .* because other tasks kept the recorder from a CPU", recorder.stderr)
    assert "output could not keep up" not in recorder.stderr


@pytest.mark.parametrize(
    "wrapper, options, reader, stage",
    [((), (), 1, 1), ((), ("-r", 30), 30, 1), (("nice",), (), 0, 0), (("prlimit", "--rttime=200000"), (), 0, 0)],
    ids=["default", "-r", "nice", "rttime"],
)
def test_only_the_threads_with_little_work_run_in_real_time(lab, wrapper, options, reader, stage):
    require_realtime(lab)
    recorder = lab.start(*options, "--", "sh", "-c", "chrt -p $$; exec sleep 1000", wrapper=wrapper)
    expected = {"fastrec": 0, "fastrec-cpu0": reader, "fastrec-merge": stage, "fastrec-write": stage, "fastrec-work": 0}
    recorder.wait_for(lambda: expected.items() <= realtime_priorities(recorder.pid).items(), f"{expected}")
    assert "SCHED_OTHER" in recorder.wait_for(lambda: recorder.stdout, "the command's own policy")


def test_build_ids_are_read_ahead_of_the_workload_as_a_file_waits_only_briefly_for_them(lab):
    require_realtime(lab)
    recorder = lab.start("--", "sleep", 1000)

    def nice(name):
        return os.getpriority(os.PRIO_PROCESS, int(threads_of(recorder.pid)[name]))

    recorder.wait_for(lambda: nice("fastrec-ids") == nice("fastrec-work") < nice("fastrec"), "the thread's priority")


def test_a_loss_is_told_of_while_the_run_goes_on_and_not_again_at_once(lab):
    storm = lab.hold("storm", "-r", 100_000, 1, 10**9)
    options = ("-e", STORM_EVENT, "-o", "-", "-m", "256K", "--buffer-size", f"{2 + os.cpu_count()}M")
    recorder = lab.start("-p", storm.pid, *options, stdout=subprocess.PIPE)
    storm.go()
    recorder.wait_for(lambda: "have just been shed because the output could not keep up" in recorder.stderr, "a warning")
    ticks = Path(f"/proc/{recorder.pid}/task/{threads_of(recorder.pid)['fastrec-house']}/status")

    def wake_ups():
        return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", ticks.read_text(), re.M)[1])

    goal = wake_ups() + 20
    recorder.wait_for(lambda: wake_ups() > goal, "more to be shed")
    assert recorder.stderr.count("have just been shed") == 1
    assert "have just been lost" not in recorder.stderr, "the ring ran full, so tracking records were at risk too"


@pytest.fixture
def small_cgroup(lab):
    """A cgroup of 32 MiB, as a wrapper that enters it."""
    ours = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    parent = Path("/sys/fs/cgroup/memory" + ours["memory"]) if "memory" in ours else Path("/sys/fs/cgroup")
    cgroup = parent / lab.dir.parent.name
    require(os.access(parent, os.W_OK), "a cgroup hierarchy to write to")
    cgroup.mkdir()
    try:
        limit = cgroup / ("memory.limit_in_bytes" if "memory" in ours else "memory.max")
        require(limit.exists(), "the memory controller")
        limit.write_text(str((32 + 2 * max(0, os.cpu_count() - 8)) * MIB))
        yield ("sh", "-c", 'echo $$ >"$0"/cgroup.procs && exec "$@"', cgroup)
    finally:
        lab.close()
        wait_until(lambda: not (cgroup / "cgroup.procs").read_text(), "the cgroup to empty")
        cgroup.rmdir()


@pytest.mark.skipif(SANITIZED, reason="a sanitizer needs more memory than the cgroup has")
@pytest.mark.parametrize("options", [(), ("--overwrite",)], ids=["forward", "dumps"])
def test_a_small_cgroup_and_a_stalled_output_do_not_get_it_killed(lab, small_cgroup, options):
    storm, keeper = lab.hold("storm", "-p", 2, 400_000), lab.hold("storm", 1, 0)
    arguments = ("-p", f"{storm.pid},{keeper.pid}", "-e", STORM_EVENT, "-o", "-", "--stats-json", "stats.json", *options)
    recorder = lab.start(*arguments, wrapper=small_cgroup, stdout=subprocess.PIPE)
    storm.go().wait()
    keeper.go()
    lab.data.write_bytes(recorder.popen.stdout.read())
    assert recorder.wait() == 0
    assert stats(lab)["samples"] == len(PerfData(lab.data).sample_table()) > 0
    assert options or stats(lab)["samples"] + stats(lab)["lost"] == 800_000


@pytest.mark.skipif(SANITIZED, reason="a sanitizer keeps memory of its own")
def test_the_memory_of_a_stall_is_given_back(lab):
    storm, keeper = lab.hold("storm", "-p", 2, 200_000), lab.hold("storm", 1, 0)
    recorder = lab.start("-p", f"{storm.pid},{keeper.pid}", "-e", STORM_EVENT, "-o", "-", stdout=subprocess.PIPE)
    idle = private_bytes(recorder.pid)
    storm.go().wait()
    recorder.wait_for(lambda: private_bytes(recorder.pid) > idle + 16 * MIB, "a backlog")
    lab.spawn("cat", stdin=recorder.popen.stdout, stdout=subprocess.DEVNULL)
    recorder.wait_for(lambda: private_bytes(recorder.pid) < idle + 2 * MIB, "the memory to come back")


@pytest.mark.skipif(SANITIZED, reason="a sanitizer keeps memory of its own")
def test_the_memory_of_a_dump_is_given_back(lab):
    storm, keeper = lab.hold("storm", "-p", 2, 200_000), lab.hold("storm", 1, 0)
    recorder = lab.start("-p", f"{storm.pid},{keeper.pid}", "-e", STORM_EVENT, "--overwrite", "--no-compress")
    idle = private_bytes(recorder.pid)
    storm.go().wait()
    assert recorder.rotate().stat().st_size > 7 * MIB
    recorder.wait_for(lambda: private_bytes(recorder.pid) < idle + 2 * MIB, "the memory to come back")


@pytest.mark.skipif(SANITIZED, reason="a sanitizer keeps memory of its own")
def test_no_heap_or_buffer_may_get_huge_pages(lab):
    """Where those are always on, they would make the recorder tens of MiB larger."""
    recorder = lab.start("-p", lab.hold("storm", 1, 0).pid, "-e", STORM_EVENT)
    smaps = Path(f"/proc/{recorder.pid}/smaps").read_text()
    anonymous = re.findall(r" rw-p 0+ 00:00 0 \nSize: +(\d+) kB.*?VmFlags:([^\n]*)", smaps, re.S)
    large = [flags.split() for kib, flags in anonymous if int(kib) >= 4096]  # more than any static data
    assert large and all("nh" in flags for flags in large)


def test_attaching_needs_no_more_descriptors_than_one_for_each_thread_and_cpu(lab):
    threads = 300
    limit = (threads + 4) * os.cpu_count() + 64
    storm = lab.hold("storm", threads, 10)
    wrapper = ("setpriv", "--bounding-set=-sys_resource", "prlimit", f"--nofile={limit}:{limit}")
    recorder = lab.start("-p", storm.pid, "-e", STORM_EVENT, wrapper=wrapper)
    storm.go()
    assert recorder.wait() == 0
    check_storm(lab.data, storm.pid, threads, 10)
    assert sum(record.pid == storm.pid for record in PerfData(lab.data).records("EXIT")) == threads + 1
    assert not unnamed(named_samples(lab.data, [storm.pid])) and len(perf_script(lab.data, "-F", "tid")) == threads * 10


def block_maps_of(lab, pid):
    """Returns a wrapper under which the process's mappings are a fifo, and the fifo."""
    fifo = lab.logs / "maps"
    os.mkfifo(fifo)
    return ("unshare", "--mount", "sh", "-c", f'mount --bind "$0" /proc/{pid}/task/{pid}/maps && exec "$@"', fifo), fifo


def test_a_process_that_blocks_its_mappings_holds_up_neither_start_nor_exit_nor_others(lab):
    blocker, storm = lab.hold("storm", 1, 0), lab.hold("storm", 1, 100)
    wrapper, _ = block_maps_of(lab, blocker.pid)
    for targets in (f"{blocker.pid},{storm.pid}", f"{storm.pid},{blocker.pid}"):
        recorder = lab.start("-p", targets, "-e", STORM_EVENT, wrapper=wrapper)
        assert os.sched_getscheduler(threads_of(recorder.pid)["fastrec-scan"]) == os.SCHED_OTHER
        recorder.stop()
        assert {record.pid for record in PerfData(lab.data).records("MMAP2")} == {storm.pid}


def test_what_a_blocked_read_finds_late_fills_gaps_and_undoes_nothing(lab):
    stage = Stage(lab)
    actor = stage.spawn("load ./red.so wait name later load ./blue.so wait mark load ./red.so wait")
    old_maps = Path(f"/proc/{actor.pid}/maps").read_text()
    wrapper, fifo = block_maps_of(lab, actor.pid)
    recorder = lab.start(*MARK_EVENT, "-p", actor.pid, "--switch-output", wrapper=wrapper)
    stage.advance()
    recorder.rotate()
    fifo.write_text(old_maps)

    def has_the_program():
        return any(record.filename == f"{lab.dir}/one" for record in PerfData(recorder.rotate()).records("MMAP2"))

    recorder.wait_for(has_the_program, "the late mappings")
    stage.advance()
    assert stage.marks([recorder.rotate()]) == [["later blue.so"]]
