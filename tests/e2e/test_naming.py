"""Every file, read alone by perf, gives its samples to the right thread, binary and symbol."""

import bisect
import json
import os
import re
import shutil
import signal
import struct
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from harness import PerfData, perf, perf_report, require, wait_until
from harness.naming import KERNEL, let_run, named_samples, script_of, splice, unnamed
from harness.stage import MARK_EVENT, Stage

pytestmark = pytest.mark.program("cc")
ALONE_AS_ROOT = [pytest.mark.root, pytest.mark.exclusive]
OUR_BPF_PROGRAM = re.compile(r"bpf_prog_[0-9a-f]{16}_(before|later)")

# Each row ends with a rotation, and has the marks that it makes. What names them mostly happened in an earlier file.
PLAY = [
    ("mark name boss load ./red.so thread [ name worker fork [", ["one one"]),
    ("mark load ./blue.so fork [ exec ./two name grandchild", ["worker red.so"]),
    ("mark thread [ name usurper mark exec ./three hand-over", ["grandchild two", "usurper two"]),
    ("mark ] ] mark ] mark ] mark", ["three three", "worker blue.so", "worker red.so", "boss red.so"]),
]


@pytest.fixture
def stage(lab):
    return Stage(lab)


def steps_of(play):
    return " ".join(["wait", *(f"{steps} wait" for steps, _ in play)])


def perform(stage, play, rotate):
    files = []
    for _ in play:
        stage.advance()
        files.append(rotate())
    return files


def check_play(stage, play, files, home=None, **options):
    assert stage.marks(files, **options) == [marks for _, marks in play]
    pids = stage.pids(files)
    # Once a file gives the vdso's build id, perf takes its symbols only from the store.
    options["home"] = home or stage.lab.home
    rotated = [line for path in files for line in script_of(path, pids, **options)]
    assert rotated == script_of(splice(files, stage.lab.dir / "whole.data"), pids, **options)


def attach(stage, *target):
    recorder = stage.lab.start(*MARK_EVENT, "-g", "--user-callchains", "--switch-output", *target)
    files = perform(stage, PLAY, recorder.rotate)
    recorder.stop()
    check_play(stage, PLAY, files)


def test_files_stand_alone_for_a_process(stage):
    attach(stage, "-p", stage.spawn(steps_of(PLAY)).pid)


@pytest.mark.root
def test_files_stand_alone_system_wide(stage):
    stage.spawn(steps_of(PLAY))
    attach(stage, "-a")


@pytest.mark.root
@pytest.mark.cpus(2)
def test_files_stand_alone_for_one_cpu_while_tasks_change_on_another(stage):
    stage.spawn(steps_of(PLAY))
    attach(stage, "-C", min(os.sched_getaffinity(0)))


@pytest.mark.root
def test_files_stand_alone_for_a_user(stage):
    uid = 3_000_000 + os.getpid()
    stage.spawn(steps_of(PLAY), wrapper=["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"])
    attach(stage, "-u", uid)


@pytest.mark.root
def test_files_stand_alone_for_a_cgroup(stage, cgroup):
    actor = stage.spawn(steps_of(PLAY))
    (cgroup / "cgroup.procs").write_text(str(actor.pid))
    attach(stage, "-G", cgroup.name)


def test_files_stand_alone_for_an_ordinary_users_command(lab, stage):
    lab.require_user_recording()
    command = stage.command(steps_of(PLAY))
    recorder = lab.start(*MARK_EVENT, "-g", "--switch-output", "--", *command, stdin=subprocess.PIPE, user=True)
    stage.follow(recorder)
    files = perform(stage, PLAY, recorder.rotate)
    stage.finish()
    check_play(stage, PLAY, files, home=lab.user_home)


def test_what_happened_before_the_attach_is_found_in_proc(lab, stage):
    actor = stage.spawn("load ./red.so hand-over name heir thread [ name late wait mark wait ] mark wait")
    recorder = lab.start(*MARK_EVENT, "--switch-output", "-p", actor.pid)
    files = perform(stage, range(2), recorder.rotate)
    assert stage.marks(files) == [["late red.so"], ["heir red.so"]]


@pytest.mark.root
def test_a_reused_pid_takes_nothing_from_its_last_owner(lab, stage):
    play = [
        ("name parent fork [ exec ./two load ./red.so", []),
        ("mark ] refork [", ["two red.so"]),
        ("mark exec ./three mark ] refork [ mark", ["parent one", "three three", "parent one"]),
        ("mark", ["parent one"]),
    ]
    command = stage.command(steps_of(play) + " ]")
    wrapper = ["unshare", "--pid", "--fork", "--mount-proc"]
    outer = lab.start(*MARK_EVENT, "--switch-output", "--", *command, wrapper=wrapper, stdin=subprocess.PIPE)
    stage.follow(outer)

    def rotate():
        count = len(outer.rotated())
        os.kill(only_child(outer.pid), signal.SIGUSR2)
        return outer.wait_for(lambda: outer.rotated()[count:], "a rotated file")[0]

    files = perform(stage, play, rotate)
    stage.finish()
    assert len(stage.pids(files)) == 2
    # perf looks for binaries in the mount namespace of whichever process has the recorded pid where perf runs.
    check_play(stage, play, files, wrapper=wrapper)


def only_child(pid):
    return int(subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=True).stdout)


def build_ids(path):
    lines = perf("buildid-list", "--force", "-i", path).splitlines()
    return {name.strip(): number for number, _, name in (line.partition(" ") for line in lines) if number}


def await_build_ids(recorder, names):
    """Rotates until a file has an id for each name: a rotation does not wait long for binaries to be read."""

    def next_ids():
        found = build_ids(recorder.rotate())
        return found.keys() >= set(names) and {name: found[name] for name in names}

    return recorder.wait_for(next_ids, f"the build ids of {names}")


def build_id_of(binary):
    return perf("buildid-list", "-i", binary).strip()


@pytest.mark.root
def test_a_container_is_named_by_its_own_files(lab, stage):
    """Outside the container, its paths hold another program."""
    inside = lab.dir / "inside"
    inside.mkdir()
    for name in ("old", "new"):
        shutil.copy(lab.workload("spin"), inside / name)
    enter = 'mount -t tmpfs none inside && cp "$0" inside/old && cp "$0" inside/new && exec inside/old "$@"'
    wrapper = ["unshare", "--mount", "--pid", "--fork", "sh", "-c", enter]
    stage.spawn("wait mark fork [ exec inside/new wait mark wait ]", wrapper=wrapper)
    recorder = lab.start(*MARK_EVENT, "-a", "--switch-output")
    files = perform(stage, range(2), recorder.rotate)
    found = await_build_ids(recorder, [f"{inside}/old", f"{inside}/new"])
    recorder.stop()

    assert stage.marks(files) == [["old old"], ["new new"]]
    assert set(found.values()) == {build_id_of(lab.dir / "one")}


@pytest.mark.root
def test_build_ids_are_those_of_what_is_mapped(lab, stage):
    actor = stage.spawn("load ./red.so wait mark wait")
    expected = {
        KERNEL: perf("buildid-list", "--kernel").strip(),
        f"{lab.dir}/one": build_id_of(lab.dir / "one"),
        f"{lab.dir}/red.so (deleted)": build_id_of(lab.dir / "red.so"),
    }
    (lab.dir / "red.so").unlink()
    recorder = lab.start("--switch-output", "-p", actor.pid)
    assert await_build_ids(recorder, list(expected)) == expected
    recorder.stop()
    assert expected.items() <= build_ids(recorder.rotated()[-1]).items()


@pytest.mark.parametrize("system_wide", [False, pytest.param(True, marks=ALONE_AS_ROOT)])
def test_a_dump_names_the_dead_and_what_was_there_before_an_exec(lab, stage, system_wide):
    play = [
        ("mark exec ./two mark fork [ exec ./three load ./red.so", ["elder one", "two two"]),
        ("mark name last mark ] mark exec ./one", ["three red.so", "last red.so", "two two"]),
    ]
    actor = stage.spawn("name elder " + steps_of(play) + " mark")
    keeper = lab.spawn("sleep", "infinity")
    target = ["-a"] if system_wide else ["-p", f"{actor.pid},{keeper.pid}"]
    recorder = lab.start(*MARK_EVENT, "--overwrite", "--switch-output", "-m", "16M", *target)
    files = perform(stage, play, recorder.rotate)
    stage.finish()
    actor.close()
    files.append(recorder.rotate())
    assert stage.marks(files) == [marks for _, marks in play] + [["one one"]]


@pytest.mark.parametrize("target", ["process", "command", pytest.param("all", marks=ALONE_AS_ROOT)])
def test_lost_tracking_is_repaired_from_proc(lab, stage, target):
    steps = "wait flood fork [ exec ./two load ./red.so thread [ name unseen wait mark wait ] ]"
    options = (*MARK_EVENT, "-m", "64" if target == "all" else "2", "--switch-output")
    if target == "command":
        recorder = stage.follow(lab.start(*options, "--", *stage.command(steps), stdin=subprocess.PIPE))
    else:
        actor = stage.spawn(steps)
        recorder = lab.start(*options, *(["-a"] if target == "all" else ["-p", actor.pid]))
    recorder.signal(signal.SIGSTOP)
    os.waitid(os.P_PID, recorder.pid, os.WSTOPPED | os.WNOWAIT)
    stage.advance()
    recorder.signal(signal.SIGCONT)

    def is_repaired():
        return any(record.filename == f"{lab.dir}/red.so" for record in PerfData(recorder.rotate()).records("MMAP2"))

    recorder.wait_for(is_repaired, "a scan")
    assert sum(PerfData(path).note.lost_tracking for path in recorder.rotated()) > 0
    stage.advance()
    last = recorder.rotate()
    assert stage.marks([last], allow="Warning:|lost|overload") == [["unseen red.so"]]


def kernel_symbols():
    """Returns a function that gives every name of the function at an address."""
    names = defaultdict(set)
    for line in Path("/proc/kallsyms").read_text().splitlines():
        address, _, name = line.split()[:3]
        names[int(address, 16)].add(name)
    starts = sorted(names)
    return lambda address: names[starts[bisect.bisect_right(starts, address) - 1]]


@pytest.mark.root
def test_two_rotations_give_three_files_with_user_and_kernel_names(lab):
    spin = lab.spawn(lab.workload("spin"), 0)
    recorder = lab.start("-a", "--switch-output")
    reader = lab.spawn("dd", "if=/dev/urandom", "of=/dev/null", "bs=64k")
    for end_file in (recorder.rotate, recorder.rotate, recorder.stop):
        let_run(spin, reader)
        end_file()
    spin.close()
    reader.close()

    names_at = kernel_symbols()
    assert len(recorder.rotated()) == 3 and not lab.data.exists()
    for path in recorder.rotated():
        assert PerfData(path).is_compressed
        samples = named_samples(path, [spin.pid, reader.pid])
        assert not unnamed(samples)
        assert {sample.comm for sample in samples if sample.pid == spin.pid} == {"spin"}
        assert ("spin_hot", str(lab.workload("spin"))) in {(sample.symbol, sample.binary) for sample in samples}
        in_kernel = [sample for sample in samples if sample.binary == KERNEL and sample.comm == "dd"]
        assert in_kernel and all(sample.symbol in names_at(sample.ip) for sample in in_kernel)
        report = perf_report(path, "--comms", "spin,dd", "--sort", "comm,dso,sym")
        assert re.search(r"spin +spin +\[\.\] spin_hot", report)
        assert re.search(r"dd +\[kernel\.kallsyms\] +\[k\] [a-z_]", report)


def samples_before_exit(path, pids):
    """How many each process has. The kernel goes on sampling a task after it has reported its exit."""
    data = PerfData(path)
    exits = {record.tid: record.time for record in data.records("EXIT")}
    return Counter(sample.pid for sample in data.records("SAMPLE") if sample.pid in pids and sample.time <= exits[sample.pid])


@pytest.mark.root
def test_a_shell_loop_across_cpus_has_every_sample_in_the_right_process(lab):
    for name in ("even", "odd"):
        shutil.copy(lab.workload("spin"), lab.dir / name)
    cpus = sorted(os.sched_getaffinity(0))
    loop = f"""
        for round in $(seq 30); do
            taskset -c {cpus[0]} taskset -c {cpus[-1]} ./even 5 & echo $! even
            taskset -c {cpus[-1]} taskset -c {cpus[0]} ./odd 5 & echo $! odd
            wait
        done"""
    output = lab.record("-a", "--", "sh", "-c", loop).stdout
    programs = {int(pid): name for pid, name in map(str.split, output.splitlines())}
    samples = named_samples(lab.data, programs)

    assert len(programs) == 60 and not unnamed(sample for sample in samples if sample.ip < 1 << 63)
    to_come = samples_before_exit(lab.data, programs)
    for sample in samples:
        to_come[sample.pid] -= 1
        # Later releases of perf forget a task at its exit record, in their own recordings too.
        is_forgotten = to_come[sample.pid] < 0 and sample.comm == f":{sample.tid}"
        assert is_forgotten or sample.comm in ("sh", "taskset", programs[sample.pid]), sample
        if sample.binary.startswith(str(lab.dir)):
            assert sample.comm == Path(sample.binary).name == programs[sample.pid], sample
    assert len({sample.pid for sample in samples if sample.symbol == "spin_hot"}) > 50

    rows = json.loads(lab.read("report", "--json", "--sort", "pid,comm", "--pid", ",".join(map(str, programs))).stdout)
    rows = rows["events"][0]["rows"]
    assert [row for row in rows if row["comm"] not in ("sh", "taskset", programs[row["pid"]])] == []
    assert sum(row["samples"] for row in rows) == len(samples)


@pytest.mark.root
def test_bpf_programs_are_named_whether_loaded_before_or_on_the_way(lab):
    def load(name):
        process = lab.spawn(lab.workload("bpf_spin"), name)
        process.wait_for(lambda: process.stdout, "the program to load")
        return process

    before = load("before")
    require("_before\t[bpf]" in Path("/proc/kallsyms").read_text(), "BPF programs that are compiled and listed")
    recorder = lab.start("-a", "--switch-output")
    later = load("later")
    for end_file in (recorder.rotate, recorder.stop):
        let_run(before, later)
        end_file()
    before.close()
    later.close()
    for path in recorder.rotated():
        samples = named_samples(path, [before.pid, later.pid])
        programs = ((sample.pid, OUR_BPF_PROGRAM.fullmatch(sample.symbol)) for sample in samples)
        found = {(pid, match[1]) for pid, match in programs if match}
        assert found == {(before.pid, "before"), (later.pid, "later")}


@pytest.mark.root
def test_cgroups_and_namespaces_open_every_file(lab, stage, cgroup):
    actor = stage.spawn("wait mark wait", wrapper=["unshare", "--uts"])
    recorder = lab.start(*MARK_EVENT, "--all-cgroups", "--namespaces", "--switch-output", "-a")
    (cgroup / "inner").mkdir()
    try:
        (cgroup / "inner/cgroup.procs").write_text(str(actor.pid))
        recorder.rotate()
        stage.advance()
        last = recorder.rotate()
    finally:
        (cgroup / "cgroup.procs").write_text(str(actor.pid))
        (cgroup / "inner").rmdir()

    paths = {record.cgroup_id: record.path for record in PerfData(last).records("CGROUP")}
    assert paths[cgroup.stat().st_ino] == f"/{cgroup.name}"
    assert f"/{cgroup.name}/inner" in perf_report(last, "--sort", "cgroup", "--pid", actor.pid, "--comms", "one")
    records = PerfData(last).records("NAMESPACES")
    uts_inodes = [struct.unpack_from("<Q", record.data, 48)[0] for record in records if record.pid == actor.pid]
    assert uts_inodes == [os.stat(f"/proc/{actor.pid}/ns/uts").st_ino]


@pytest.mark.root
def test_the_first_dump_has_the_build_id_of_a_binary_that_is_gone_by_then(lab, stage):
    keeper = lab.spawn("sleep", "infinity")
    actor = stage.spawn("load ./red.so wait mark")
    library = lab.dir / "red.so"
    expected = build_id_of(library)
    recorder = lab.start(*MARK_EVENT, "--overwrite", "-p", f"{actor.pid},{keeper.pid}")
    recorder.wait_for(lambda: recorder.has_open(library), "the library to be opened")
    stage.finish()
    actor.close()
    library.unlink()
    assert build_ids(recorder.rotate())[str(library)] == expected
