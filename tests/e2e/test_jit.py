"""Names of JIT code, with a compiler whose every step the test chooses."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import pytest

from harness import PerfData, lacks_hardware, wait_until

BASE = 0x2000000000
NOBODY = 65534
EVENT = ("-e", "cpu-clock:u")
ROTATING = "--switch-output=signal"
STORED_OR_NOT = pytest.mark.parametrize("store", [(), ("-N",)], ids=["stored", "no store"])


class Compiler:
    def __init__(self, lab, wrapper):
        self.process = lab.spawn(*wrapper, lab.workload("compiler"), stdin=subprocess.PIPE)
        self.input = self.process.popen.stdin
        self.has_host_pids = not wrapper
        self.pids = []
        self.wait_for_answer()

    def wait_for_answer(self):
        count = len(self.pids) + 1
        wait_until(lambda: self.process.stdout.count("\n") >= count, "the compiler's answer")
        pid = int(self.process.stdout.split()[-1])
        if self.has_host_pids and pid not in self.pids:
            map_of(pid).unlink(missing_ok=True)
        self.pids.append(pid)

    def do(self, *commands):
        for command in commands:
            os.write(self.input.fileno(), f"{command}\n".encode())
            self.wait_for_answer()
        return self

    @property
    def pid(self):
        if self.has_host_pids:
            return self.pids[-1]
        return int(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text())

    def end(self):
        pid = self.pid
        self.input.close()
        self.process.wait()
        wait_until(lambda: not is_running(pid), "the compiler to exit")

    def remove_maps(self):
        for pid in self.pids if self.has_host_pids else ():
            map_of(pid).unlink(missing_ok=True)


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    return False


def map_of(pid):
    return Path(f"/tmp/perf-{pid}.map")


@pytest.fixture
def compiler(lab):
    lab.require_user_recording()
    started = []

    def start(*wrapper):
        started.append(Compiler(lab, wrapper))
        return started[-1]

    yield start
    for each in started:
        each.input.close()
        each.remove_maps()


def attach(lab, jit, *args):
    return lab.start(*EVENT, "-p", jit.pid, *args)


def finish(recorder):
    """It may have ended with its process."""
    recorder.signal(signal.SIGINT)
    assert recorder.wait() in (0, 128 + signal.SIGINT), repr(recorder)


def names_in(text):
    """The names that the samples in JIT code have, in order, without repeats."""
    found = re.findall(r"cpu-clock\S* (\S+) \(\[JIT\] tid \d+\)", text)
    return [name for name, _ in groupby(name.split("+")[0] if "+" in name else None for name in found)]


def names(lab, *args):
    return names_in(lab.read("trace", *args).stdout)


def reason(lab, *args):
    unresolved = json.loads(lab.read("report", "--json", *args).stdout)["unresolved"]
    [found] = [entry["reason"] for entry in unresolved if entry["image"].startswith("[JIT]")]
    return found


def items(lab, pattern="*"):
    return sorted(lab.home.glob(f".debug/.fastrec/jit/*/{pattern}"))


def stored_text(lab):
    text = ""
    for path in items(lab):
        with suppress(FileNotFoundError):
            text += path.read_text()
    return text


def wait_for_stored(lab, text):
    wait_until(lambda: text in stored_text(lab), f"{text} to be stored")


def rotate(lab, recorder):
    """Returns once the store has all that the file needs, if the recorder has with_hook()."""
    path = recorder.rotate()
    wait_until(Path(f"{lab.logs}/{path.name}.done").exists, "the file's hook")
    return path


def with_hook(lab):
    return (ROTATING, "--on-file", f'touch "{lab.logs}/$(basename "$FASTREC_FILE").done"')


@pytest.mark.parametrize("memory", ["anon", "memfd"])
def test_names_outlive_the_process_and_its_map(lab, compiler, memory):
    jit = compiler().do(f"map {memory}", "name 0 before")
    recorder = attach(lab, jit)
    wait_for_stored(lab, "before")
    jit.do("run 0", "name 1 during", "run 1", "run 2", "run 3", "name 3 at_exit").end()
    finish(recorder)
    jit.remove_maps()
    assert names(lab) == ["before", "during", None, "at_exit"]
    assert stored_text(lab).count("before") == 1


@pytest.mark.parametrize("change, generations", [("name", 1), ("rewrite", 2)])
def test_each_file_has_the_map_as_it_was(lab, compiler, change, generations):
    jit = compiler().do("map anon", "name 0 old")
    recorder = attach(lab, jit, *with_hook(lab))
    jit.do("run 0")
    first = rotate(lab, recorder)
    jit.do(f"{change} 0 new", "run 0")
    second = rotate(lab, recorder)
    finish(recorder)
    assert (names(lab, first), names(lab, second), names(lab, first, second)) == (["old"], ["new"], ["old", "new"])
    assert len(items(lab, "*.map")) == generations
    lab.read("unpack", "-o", "joined", "-i", first, second)
    assert names(lab, "joined") == ["old", "new"]


def test_a_killed_recorder_leaves_names(lab, compiler):
    jit = compiler().do("map anon")
    recorder = attach(lab, jit)
    jit.do("name 0 kept", "run 0")
    wait_for_stored(lab, "kept")
    wait_until(lambda: lab.read("trace", status=None).stdout.count("[JIT]"), "a checkpoint")
    recorder.signal(signal.SIGKILL)
    recorder.wait()
    jit.end()
    jit.remove_maps()
    assert names(lab) == ["kept"]


@pytest.mark.root
@pytest.mark.program("unshare")
@pytest.mark.parametrize("is_gone", [False, True], ids=["live", "gone"])
def test_a_container_has_its_own_map(lab, compiler, is_gone):
    jit = compiler("unshare", "-pf", "--kill-child").do("tmp", "map anon", "name 0 inside")
    recorder = attach(lab, jit, *([] if is_gone else ["-N"]))
    if is_gone:
        wait_for_stored(lab, "inside")
    jit.do("run 0", "run 1", "name 1 at_exit")
    if is_gone:
        jit.end()
    finish(recorder)
    assert names(lab) == ["inside", "at_exit"]


@STORED_OR_NOT
def test_a_child_has_its_parents_code_until_it_calls_exec(lab, compiler, store):
    jit = compiler()
    recorder = attach(lab, jit, *with_hook(lab), *store)
    jit.do("stay", "map anon", "name 0 first", "name 1 second", "detach", "fork", "run 0")
    first = rotate(lab, recorder)
    jit.do("run 1", "name 2 own", "run 2")
    second = rotate(lab, recorder)
    wait_until(lambda: map_of(jit.pid).stat().st_mtime + 0.05 < time.time(), "the map to age")
    jit.do("exec", "map anon", "run 0", "run 2")
    third = rotate(lab, recorder)
    jit.end()
    finish(recorder)
    if not store:
        jit.remove_maps()
        assert (names(lab, second), names(lab, third)) == (["second", "own"], [None])
        assert {path.read_text().count("begin") for path in items(lab, "*.index")} == {1}
    assert names(lab, first, second, third) == ["first", "second", "own", None]


@STORED_OR_NOT
def test_a_child_from_before_the_recording_has_its_parents_code(lab, compiler, store):
    jit = compiler().do("map anon", "name 0 inherited", "fork")
    recorder = attach(lab, jit, *store)
    jit.do("run 0")
    finish(recorder)
    if not store:
        jit.end()
        jit.remove_maps()
    assert names(lab) == ["inherited"]


@STORED_OR_NOT
@pytest.mark.parametrize(
    "clock, flags", [("monotonic", ()), ("realtime", ()), ("own", ()), ("monotonic", ("-k", "monotonic_raw"))],
)
def test_a_jitdump_has_its_times_in_every_file(lab, compiler, store, clock, flags):
    jit = compiler()
    recorder = attach(lab, jit, *with_hook(lab), *store, *flags)
    jit.do("exec", "map anon", f"dump {clock}", "load 0 old", "run 0", "load 0 new", "run 0")
    first = rotate(lab, recorder)
    jit.do("run 0", "move 0 1", "run 0", "run 1", "load 1 last", "run 1")
    second = rotate(lab, recorder)
    jit.end()
    finish(recorder)
    if not store:
        (lab.dir / f"jit-{jit.pid}.dump").unlink()
    assert names(lab, first, second) == ["old", "new", None, "new", "last"]
    if not store or clock != "own":  # whose only link to the recording's clock is in the first file
        assert names(lab, second) == ["new", None, "new", "last"]


@STORED_OR_NOT
def test_a_child_has_none_of_its_parents_later_code(lab, compiler, store):
    jit = compiler().do("map anon", "dump monotonic", "load 0 at_fork")
    recorder = attach(lab, jit, *with_hook(lab), *store)
    jit.do("fork")
    forked = time.monotonic()
    wait_until(lambda: time.monotonic() > forked + 2 / os.sysconf("SC_CLK_TCK"), "the ticks of /proc to move on")
    first = rotate(lab, recorder)
    jit.do("load 0 later", "load 1 later", "run 0", "run 1")  # these go to the parent's dump
    second = rotate(lab, recorder)
    finish(recorder)
    assert names(lab, first, second) == names(lab, second) == ["at_fork", None]


@STORED_OR_NOT
def test_a_child_has_nothing_from_a_parent_that_had_no_code_yet(lab, compiler, store):
    jit = compiler()
    recorder = attach(lab, jit, *store)
    jit.do("fork", "map anon", "run 0", "exit", "map anon", "name 0 parents", "run 0")
    finish(recorder)
    assert names(lab) == [None, "parents"]


def test_a_recorded_fork_overrules_a_parent_that_the_recorder_guessed(lab, compiler):
    jit = compiler()
    parent = jit.pid
    recorder = attach(lab, jit)
    child = jit.do("fork").pid
    jit.do("map anon", "run 0", "exit", "map anon", "name 0 parents", "run 0")
    finish(recorder)
    (fork,) = (record.time for record in PerfData(lab.data).records("FORK") if record.pid == child)
    (index,) = items(lab, f"{parent}.index")
    index.with_name(f"{child}.index").write_text(f"begin {fork} 0\nfork {fork} {fork}\nparent {fork} {parent}\n")
    assert names(lab) == [None, "parents"]


def plant(path, kind, request):
    """Puts something at the map's path that is not the process's own."""
    text = f"{BASE:x} 40 planted\n"
    other = path.with_suffix(".other")
    request.addfinalizer(lambda: other.unlink(missing_ok=True))
    (other if "link" in kind else path).write_text(text)
    if kind == "symbolic link":
        path.symlink_to(other)
    elif kind == "hard link":
        os.link(other, path)
    elif kind == "stale":
        os.utime(path, (path.stat().st_mtime - 60,) * 2)
    elif kind == "other user":
        os.chown(path, NOBODY, NOBODY)
    elif kind == "private":
        path.chmod(0o600)
    elif kind == "fifo":
        path.unlink()
        os.mkfifo(path)


@STORED_OR_NOT
@pytest.mark.parametrize(
    "kind, why",
    [
        ("symbolic link", "is a link"),
        ("hard link", "is a link"),
        ("fifo", "no regular file"),
        ("stale", "older than the process"),
        pytest.param("other user", "another user", marks=pytest.mark.root),
        pytest.param("private", "another user", marks=pytest.mark.root),
    ],
)
def test_a_file_that_is_not_the_processs_own_gives_no_names(lab, compiler, request, store, kind, why):
    jit = compiler().do("map anon", *[f"user {NOBODY}"] * (kind == "private"))
    plant(map_of(jit.pid), kind, request)
    recorder = attach(lab, jit, *store)
    jit.do("run 0")
    finish(recorder)
    if not store:
        jit.remove_maps()
    assert names(lab) == [None] and why in reason(lab)
    assert "planted" not in stored_text(lab)


@pytest.mark.root
@pytest.mark.program("nsenter")
def test_a_file_that_is_mounted_on_the_map_is_not_stored(lab, compiler):
    jit = compiler().do("tmp", "map anon", "name 0 own")
    script = f"cd /tmp; echo {BASE:x} 40 planted > other; mount --bind other perf-{jit.pid}.map"
    lab.run("nsenter", "-m", "-t", jit.pid, "sh", "-ec", script)
    recorder = attach(lab, jit)
    jit.do("run 0")
    finish(recorder)
    assert "a mount" in reason(lab) and "planted" not in stored_text(lab)


def test_of_a_stale_map_only_what_the_process_adds_counts(lab, compiler, request):
    jit = compiler().do("map anon")
    plant(map_of(jit.pid), "stale", request)
    recorder = attach(lab, jit)
    wait_for_stored(lab, "problem")
    jit.do("run 0", "name 1 own", "run 1")
    finish(recorder)
    assert names(lab) == [None, "own"]


@STORED_OR_NOT
def test_a_later_processs_map_gives_no_names_unless_it_is_vouched_for(lab, compiler, store):
    jit = compiler().do("map anon")
    recorder = attach(lab, jit, ROTATING, *store)
    jit.do("run 0")
    first = recorder.rotate()
    jit.end()
    finish(recorder)
    path = map_of(jit.pid)
    path.write_text(f"{BASE:x} 40 later\n")
    os.utime(path, (path.stat().st_mtime + 0.5,) * 2)
    assert names(lab, first) == [None] and "a later process" in reason(lab, first)
    (lab.dir / "tmp").mkdir()
    shutil.copy(path, lab.dir / "tmp")
    assert names(lab, "--symfs", lab.dir, first) == ["later"]


@pytest.mark.root
@pytest.mark.parametrize("change", ["name", "rewrite"])
def test_each_owner_of_a_pid_has_its_own_names(lab, compiler, change):
    jit = compiler()
    recorder = attach(lab, jit)
    pid = jit.do("fork", "map anon", "name 0 earlier", "name 1 earlier", "run 0", "run 2", "run 1").pid
    jit.do("exit")
    wait_for_stored(lab, "end ")
    wait_until(lambda: map_of(pid).stat().st_mtime + 0.05 < time.time(), "the map to age")
    jit.do(f"fork {pid}", "map anon")
    wait_for_stored(lab, "problem")
    jit.do(f"{change} 0 later", "name 2 later", "run 0", "run 1", "run 2").end()
    finish(recorder)
    assert names(lab) == ["earlier", None, "earlier", "later", None, "later"]


def test_an_ordinary_user_keeps_names(lab):
    lab.require_user_recording()
    (lab.dir / "script").write_text("map anon\nname 0 own\n" + "run 0\n" * 3)
    with open(lab.dir / "script") as commands:
        done = lab.record(*EVENT, lab.workload("compiler"), stdin=commands, user=True, env={"HOME": lab.dir})
    map_of(done.stdout.split()[1]).unlink()
    assert names_in(lab.read("trace", env={"HOME": lab.dir}).stdout) == ["own"]


@pytest.mark.program("perf")
def test_perfs_own_recording_has_names(lab, compiler):
    script = "map anon\ndump monotonic\nload 0 dumped\nname 1 mapped\nrun 0\nrun 1\n"
    (lab.dir / "script").write_text(script)
    with open(lab.dir / "script") as commands:
        done = lab.run("perf", "record", "-N", *EVENT, "-o", lab.data, lab.workload("compiler"), stdin=commands)
    try:
        assert names(lab) == ["dumped", "mapped"]
    finally:
        map_of(done.stdout.split()[1]).unlink()


def check_follows(trace, jit):
    for name in ("first", "second", "third"):
        jit.do(f"name 0 {name}")
        trace.wait_for(lambda: names_in(jit.do("run 0") and trace.stdout)[-1:] == [name], name)
    jit.end()


def test_a_live_trace_follows_the_map(lab, compiler):
    jit = compiler().do("map anon", "name 0 first")
    script = f'"$0" {" ".join(EVENT)} -p {jit.pid} -o - | "$1" trace -i -'
    trace = lab.spawn("sh", "-c", script, lab.fastrec, lab.fastread)
    check_follows(trace, jit)
    trace.wait()


def test_a_live_trace_that_starts_behind_follows_the_map(lab, compiler):
    jit = compiler().do("map anon", "name 0 first")
    recorder = lab.spawn(lab.fastrec, *EVENT, "-p", jit.pid, "-o", "-")
    stream = recorder.stdout_path
    recorder.wait_for(lambda: names_in(jit.do("run 0") and lab.read("trace", stream, status=None).stdout), "samples")
    script = 'tail -f -c +1 "$0" | "$1" trace -i -'
    check_follows(lab.spawn("sh", "-c", script, stream, lab.fastread), jit)


@pytest.mark.parametrize("by_perf", [False, True], ids=["fastrec", "perf"])
def test_a_report_of_a_live_pipe_has_code_that_was_compiled_later(lab, compiler, by_perf):
    jit = compiler().do("map anon")
    record = ("perf", "record", "-N", "-m", "4") if by_perf else (lab.fastrec,)
    script = 'reader=$1; shift; "$@" -o - | tee "$0" | "$reader" report --folded -i -'
    copy = lab.dir / "copy"
    report = lab.spawn("sh", "-c", script, copy, lab.fastread, *record, *EVENT, "-p", jit.pid)
    wanted = ("first", "second", "third")
    for place, name in enumerate(wanted):
        jit.do(f"name {place} {name}")
        report.wait_for(lambda: name in names_in(jit.do(f"run {place}") and lab.read("trace", copy, status=None).stdout), name)
    jit.end()
    assert report.wait() == 0 and set(wanted) <= set(re.findall(r";([a-z]+)\S* \d+$", report.stdout, re.M)), report.stdout


@pytest.mark.root
def test_a_file_system_that_hangs_holds_up_neither_the_recorder_nor_other_names(lab, compiler):
    if not os.path.exists("/dev/fuse"):
        lacks_hardware("/dev/fuse")
    jit = compiler()
    recorder = attach(lab, jit)
    jit.do("fork", "hang", "map anon", "run 0", "exit", "map anon", "name 0 sound", "run 0")
    jit.do("fork", "hang", "map anon")
    finish(recorder)
    jit.remove_maps()
    assert names(lab) == [None, "sound"] and "cannot be read in time" in recorder.stderr


def thread_names(pid):
    return {path.read_text().strip() for path in Path(f"/proc/{pid}/task").glob("*/comm")}


def test_the_keeper_starts_with_the_first_jit_and_lets_go_of_the_last(lab, compiler):
    jit = compiler().do("fork", "exec")
    recorder = attach(lab, jit, *with_hook(lab))
    rotate(lab, recorder)
    assert "fastrec-jit" not in thread_names(recorder.pid)
    jit.do("fork", "map anon", "name 0 held")
    path = map_of(jit.pid)
    wait_for_stored(lab, "held")
    assert "fastrec-jit" in thread_names(recorder.pid) and recorder.has_open(path)
    jit.do("exit")
    wait_until(lambda: not recorder.has_open(path), "the map to be closed")
    finish(recorder)


def test_items_go_with_the_last_file_that_needs_them(lab, compiler):
    jit = compiler().do("map anon", "name 0 lasting")
    recorder = attach(lab, jit, *with_hook(lab), "--switch-max-files=1")
    jit.do("fork", "name 1 passing")
    wait_for_stored(lab, "passing")
    jit.do("exit")
    wait_until(lambda: jit.do("run 1") and rotate(lab, recorder) and "passing" not in stored_text(lab), "deletion")
    jit.do("run 0")
    last = rotate(lab, recorder)
    jit.remove_maps()
    assert names(lab, last) == ["lasting"]
    finish(recorder)


def test_a_map_that_outgrows_the_store_leaves_no_names_of_replaced_code(lab, compiler):
    jit = compiler().do("map anon", "name 0 first")
    recorder = attach(lab, jit, *with_hook(lab), "--switch-max-bytes=16M")
    jit.do("run 0")
    before = rotate(lab, recorder)
    with map_of(jit.pid).open("a") as perf_map:
        perf_map.writelines(f"{address:x} 1 {'x' * 1000}\n" for address in range(1, 10_000))
        perf_map.write(f"{BASE:x} 40 second\n")
    rotate(lab, recorder)
    jit.do("run 0")
    after = rotate(lab, recorder)
    jit.end()
    finish(recorder)
    jit.remove_maps()
    assert "a map of JIT code is not kept" in recorder.stderr
    assert names(lab, before) == ["first"]
    assert names(lab, after) == [None]
    assert "did not fit in the store" in reason(lab, after)
