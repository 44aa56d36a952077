"""Each mapping says which binary it is, whatever its path means by then."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from harness import PerfData, perf, perf_script
from harness.holding import hold, opening_hangs
from harness.naming import named_samples
from harness.stage import MARK_EVENT, Stage

TOUCHER = """
#include <sys/mman.h>
#include <unistd.h>
__attribute__((noinline)) void NAME(volatile char *page) { *page = 1; }
int main(int argc, char **argv) {
    char cue;
    if (argc > 1 && (write(1, "ready\\n", 6) < 0 || read(0, &cue, 1) < 0)) return 1;
    NAME(mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}
"""


def build(lab, path, function, *flags):
    """A program with one page fault in that function. With an argument, it waits for go() first."""
    (lab.dir / "toucher.c").write_text(TOUCHER)
    (lab.dir / path).parent.mkdir(exist_ok=True)
    lab.run("cc", f"-DNAME={function}", *flags, "-o", path, "toucher.c")
    return perf("buildid-list", "-i", lab.dir / path).strip() if not flags else None


def in_container(lab, command):
    """Where app/svc is the file `inner`."""
    return ("unshare", "--mount", "sh", "-c", f"mount -t tmpfs none app && cp inner app/svc && {command}")


def ids_mapped_at(data, path):
    """By pid: the build id that perf finds in the mapping, or None."""
    pattern = re.compile(rf"MMAP2 (\d+)/\d+: .*?(?:<([0-9a-f]+)>)?\]: r-xp {re.escape(str(path))}$")
    found = (pattern.search(line) for line in perf_script(data, "--show-mmap-events", "-F", "pid"))
    return {int(match[1]): match[2] for match in found if match}


@pytest.mark.root
@pytest.mark.parametrize("layout", ["file", "pipe", "killed", "dump", "joined"])
def test_two_builds_at_one_path_have_their_own_ids(lab, layout):
    outer_id, inner_id = build(lab, "app/svc", "on_host"), build(lab, "inner", "in_container")
    outer = hold(lab, "app/svc", "wait")
    inner = hold(lab, *in_container(lab, "exec app/svc wait"))
    keeper = lab.spawn("sleep", "infinity")
    options = {"pipe": ["-o", "-"], "dump": ["--overwrite"], "joined": ["--switch-output"]}.get(layout, [])
    with lab.data.open("wb") if layout == "pipe" else open(os.devnull, "wb") as out:
        recorder = lab.start("-N", *MARK_EVENT, *options, "-p", f"{outer.pid},{inner.pid},{keeper.pid}", stdout=out)
    outer.go().wait()
    if layout == "joined":
        recorder.rotate()
    inner.go().wait()
    if layout == "killed":
        recorder.signal(signal.SIGKILL)
        recorder.wait()
    else:
        recorder.stop()
    if layout == "joined":
        lab.read("unpack", "-o", lab.data, "-i", *recorder.rotated())

    assert ids_mapped_at(lab.data, lab.dir / "app/svc") == {outer.pid: outer_id, inner.pid: inner_id}
    assert bytes.fromhex(perf("buildid-list", "--kernel").strip()) in lab.data.read_bytes()
    assert "on_host" not in {sample.symbol for sample in named_samples(lab.data, [inner.pid])}


@pytest.mark.root
def test_perf_gives_a_container_without_build_ids_none_of_the_hosts_names(lab):
    build(lab, "app/svc", "on_host", "-Wl,--build-id=none")
    build(lab, "inner", "in_container", "-Wl,--build-id=none")
    outer = hold(lab, "app/svc", "wait")
    inner = hold(lab, *in_container(lab, "exec app/svc wait"))
    recorder = lab.start("-N", *MARK_EVENT, "-p", f"{outer.pid},{inner.pid}")
    outer.go().wait()
    inner.go().wait()
    recorder.wait()

    def names(process):
        return {sample.symbol for sample in named_samples(lab.data, [process.pid]) if sample.binary.endswith("/svc")}

    assert "on_host" in names(outer)
    assert names(inner) == {"[unknown]"}


@pytest.mark.root
def test_processes_of_a_millisecond_in_a_container_get_their_id(lab):
    build(lab, "app/svc", "on_host")
    inner_id = build(lab, "inner", "in_container")
    shell = hold(lab, *in_container(lab, "echo ready; read cue; for i in 1 2 3 4 5; do app/svc; done; exec sleep 1000"))
    recorder = lab.start("-N", *MARK_EVENT, "-p", shell.pid)
    shell.go().wait_for(lambda: Path(f"/proc/{shell.pid}/comm").read_text() == "sleep\n", "the five to end")
    recorder.stop()
    assert list(ids_mapped_at(lab.data, lab.dir / "app/svc").values()) == [inner_id] * 5


def test_the_kernel_is_not_asked_for_ids_as_that_spoils_the_records_of_other_recorders(lab):
    expected = build(lab, "svc", "touch")
    lab.record("-N", *MARK_EVENT, "--", "./svc")
    assert not any("build_id" in attr.flags for attr in PerfData(lab.data).attrs)
    assert list(ids_mapped_at(lab.data, lab.dir / "svc").values()) == [expected]


@pytest.mark.root
def test_a_file_system_that_hangs_holds_up_neither_the_recording_nor_other_ids(lab):
    build(lab, "stuck", "never_read")
    expected = build(lab, "later", "touch")
    stuck = hold(lab, "./stuck", "wait")
    shell = hold(lab, "sh", "-c", "echo ready; read cue; exec ./later")
    with opening_hangs(lab.dir / "stuck") as was_tried:
        recorder = lab.start("-N", *MARK_EVENT, "-p", f"{stuck.pid},{shell.pid}")
        recorder.wait_for(was_tried, "the recorder to hang")
        shell.go().wait()
        recorder.stop()
    assert ids_mapped_at(lab.data, lab.dir / "later") == {shell.pid: expected}
    assert ids_mapped_at(lab.data, lab.dir / "stuck") == {stuck.pid: None}


def open_paths(process):
    """Of its regular files."""
    paths = []
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        with suppress(OSError):
            paths += [os.readlink(link)] if link.is_file() else []
    return paths


@pytest.mark.root
def test_a_file_system_can_be_unmounted_as_soon_as_its_programs_have_ended(lab):
    build(lab, "inner", "touch")
    (lab.dir / "app").mkdir()
    script = "app/svc wait; umount app && echo unmounted"
    wrapper = in_container(lab, 'exec "$0" "$@"')
    recorder = lab.start("-N", *MARK_EVENT, "--", "sh", "-c", script, wrapper=wrapper, stdin=subprocess.PIPE)
    recorder.wait_for(lambda: "ready\n" in recorder.stdout, "the program")
    # Through its own copy of the mount, the file is the root.
    recorder.wait_for(lambda: "/" in open_paths(recorder), "the program to be opened")
    assert recorder.go().wait() == 0 and "unmounted" in recorder.stdout, repr(recorder)


@pytest.mark.root
def test_a_container_can_unmount_a_file_system_as_soon_as_its_programs_have_ended(lab):
    expected = build(lab, "inner", "touch")
    (lab.dir / "app").mkdir()
    command = in_container(lab, "app/svc wait; umount app && echo unmounted")
    recorder = lab.start("-N", *MARK_EVENT, "--", *command, stdin=subprocess.PIPE)
    recorder.wait_for(lambda: "ready\n" in recorder.stdout, "the program")
    recorder.wait_for(lambda: "/" in open_paths(recorder), "the program to be opened")
    recorder.wait_for(lambda: str(lab.dir / "app/svc") not in open_paths(recorder), "its first descriptor to be closed")
    assert recorder.go().wait() == 0 and "unmounted" in recorder.stdout, repr(recorder)
    assert list(ids_mapped_at(lab.data, lab.dir / "app/svc").values()) == [expected]


def test_a_binary_is_closed_soon_after_its_last_process(lab):
    stage = Stage(lab)
    shutil.copy(lab.dir / "two", lab.dir / "brief")
    recorder = lab.start("-N", "--", *stage.command("fork [ exec ./brief wait ] wait"), stdin=subprocess.PIPE)
    stage.follow(recorder)
    recorder.wait_for(lambda: recorder.has_open(lab.dir / "brief"), "the binary to be opened")
    stage.advance()
    recorder.wait_for(lambda: not recorder.has_open(lab.dir / "brief"), "the binary to be closed")


def test_a_binary_without_an_id_gets_no_names_of_the_one_with_an_id_before_it(lab):
    build(lab, "svc", "with_id")
    build(lab, "next", "without_id", "-Wl,--build-id=none")
    script = "./svc wait; mv next svc; ./svc wait"
    recorder = lab.start(*MARK_EVENT, "--", "sh", "-c", script, stdin=subprocess.PIPE)
    for count in (1, 2):
        recorder.wait_for(lambda: recorder.stdout.count("ready") == count and recorder.has_open(lab.dir / "svc"), "svc")
        os.write(recorder.popen.stdin.fileno(), b"\n")
    assert recorder.wait() == 0
    ids = ids_mapped_at(lab.data, lab.dir / "svc")
    assert len(set(ids.values()) - {None}) == 2
    assert "with_id" not in {sample.symbol for sample in named_samples(lab.data, [list(ids)[1]])}
    assert re.findall(r"with(?:out)?_id\b", lab.read("trace", "-i", lab.data).stdout) == ["with_id", "without_id"]


def test_a_rebuild_that_only_renames_a_function_keeps_its_id_but_not_its_names(lab):
    assert build(lab, "svc", "version_one") == build(lab, "next", "version_two"), "this linker hashes the names"
    shutil.copy(lab.dir / "next", lab.dir / "again")

    def names(path):
        return re.findall(r"version_\w+", lab.read("trace", "-i", path).stdout)

    script = "./svc wait; mv next svc; ./svc wait"
    recorder = lab.start(*MARK_EVENT, "-o", "both", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    for count in (1, 2):
        recorder.wait_for(lambda: recorder.stdout.count("ready") == count and recorder.has_open(lab.dir / "svc"), "svc")
        os.write(recorder.popen.stdin.fileno(), b"\n")
    assert recorder.wait() == 0
    lab.record(*MARK_EVENT, "-o", "later", "--", "./again")
    lab.record("-N", *MARK_EVENT, "-o", "unstored", "--", "./again")
    assert [names(path) for path in ("both", "later", "unstored")] == [
        ["version_one", "version_two"],
        ["version_two"],
        ["version_two"],
    ]
