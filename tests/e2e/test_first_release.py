"""What the first release recorded is read whole, and the command lines of its manual still work."""

import fcntl
import json
import os
import re
import signal
import subprocess

import pytest

from harness import ROOT, STORM_EVENT, PerfData, check_storm, require
from harness.machine import BUILD

COMMIT = "7df1bb0a61265ee0b3a878ddbf56cf14e1e46ee2"
THREADS, CALLS = 2, 5000


@pytest.fixture(scope="session")
def first_tree():
    """That commit's files, with its recorder built. They stay for the next run."""
    tree = BUILD / f"release-{COMMIT[:7]}"
    if subprocess.run(["sh", "-c", f"git cat-file -e {COMMIT}"], cwd=ROOT, capture_output=True, check=False).returncode:
        pytest.skip("needs the project's history")
    tree.mkdir(exist_ok=True)
    with open(tree / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (tree / "build/fastrec").exists():
            archive = subprocess.check_output(["git", "archive", COMMIT], cwd=ROOT)
            subprocess.run(["tar", "-x"], input=archive, cwd=tree, check=True)
            make = ["make", "-s", f"-j{os.cpu_count()}", "CFLAGS=-O0", "build/fastrec"]
            subprocess.run(make, cwd=tree, env={"PATH": os.environ["PATH"]}, check=True)
    return tree


@pytest.fixture
def first(lab, first_tree):
    """Starts the first release's recorder."""
    wrapper = ("sh", "-c", f'shift; exec "{first_tree}/build/fastrec" "$@"', "sh")
    return lambda *args, **options: lab.start(*args, wrapper=wrapper, **options)


def assert_read_whole(lab, pid, *paths):
    checked = json.loads(lab.read("check", "--json", *paths).stdout)
    rows = json.loads(lab.read("report", "--json", "--sort", "pid,comm", *paths).stdout)["events"][0]["rows"]
    assert [(row["pid"], row["comm"], row["samples"]) for row in rows] == [(pid, "storm", THREADS * CALLS)]
    assert checked["samples"] == lab.read("trace", *paths).stdout.count(" lseek(") == THREADS * CALLS
    assert lab.read("trace", "--since", "-1h", *paths).stdout.count(" lseek(") == THREADS * CALLS
    lab.read("unpack", "-o", "plain", *paths)
    check_storm(lab.dir / "plain", pid, THREADS, CALLS)
    lab.read("pack", "-o", "run.tar", *paths)
    assert json.loads(lab.read("check", "--json", "run.tar").stdout)["samples"] == THREADS * CALLS


@pytest.mark.tracefs
@pytest.mark.parametrize("flags, is_compressed", [(["--no-compress"], False), (["-z"], True), (["-z", "-g"], True)], ids=str)
def test_a_file(lab, first, flags, is_compressed):
    storm = lab.hold("storm", THREADS, CALLS)
    recorder = first(*flags, "-e", STORM_EVENT, "-p", storm.pid)
    storm.go()
    assert recorder.wait() == 0 and PerfData(lab.data).is_compressed == is_compressed
    assert PerfData(lab.data).note.version == 1
    assert_read_whole(lab, storm.pid, lab.data)


@pytest.mark.tracefs
def test_a_killed_recording(lab, first):
    storm, idle = lab.hold("storm", THREADS, CALLS), lab.hold("storm", 1, 0)
    recorder = first("-e", STORM_EVENT, "-p", f"{storm.pid},{idle.pid}")
    storm.go().wait()

    def is_all_written():
        return f'"samples":{THREADS * CALLS},' in lab.read("check", "--json", status=None).stdout.replace(" ", "")

    recorder.wait_for(is_all_written, "a checkpoint")
    recorder.stop(signal.SIGKILL)
    assert_read_whole(lab, storm.pid, lab.data)


@pytest.mark.tracefs
def test_rotated_files(lab, first):
    storm = lab.hold("storm", "-r", 2 * CALLS, THREADS, CALLS)
    recorder = first("--switch-output=100ms", "-e", STORM_EVENT, "-p", storm.pid)
    storm.go()
    assert recorder.wait() == 0 and len(recorder.rotated()) > 1
    assert json.loads(lab.read("check", "--json", "--strict").stdout)["samples"] == THREADS * CALLS
    assert_read_whole(lab, storm.pid, *recorder.rotated())


@pytest.mark.tracefs
def test_a_stream(lab, first):
    storm = lab.hold("storm", THREADS, CALLS)
    with open(lab.dir / "stream", "wb") as stream:
        recorder = first("-o", "-", "-e", STORM_EVENT, "-p", storm.pid, stdout=stream)
    storm.go()
    assert recorder.wait() == 0
    with open(lab.dir / "stream", "rb") as stream:
        assert lab.read("trace", "-i", "-", stdin=stream).stdout.count(" lseek(") == THREADS * CALLS
    assert_read_whole(lab, storm.pid, lab.dir / "stream")


def test_stack_dumps_are_unwound(lab, first):
    lab.require_user_recording()
    spin = lab.hold("spin", 200)
    recorder = first("-e", "cpu-clock:u", "--call-graph", "dwarf", "-p", spin.pid)
    spin.go()
    assert recorder.wait() == 0
    stacks = [line.rsplit(" ", 1) for line in lab.read("report", "--folded").stdout.splitlines()]
    hot = [stack for stack, _ in stacks if stack.endswith(";spin_hot")]
    assert hot and all(re.fullmatch(r"spin;_start;.*;main;spin_outer;spin_hot", stack) for stack in hot)
    assert json.loads(lab.read("check", "--json").stdout)["samples"] == PerfData(lab.data).note.samples


def documented_lines(tree):
    pages = [tree / "README.md", *sorted(tree.glob("docs/*.md")), *sorted(tree.glob("man/*.1"))]
    blocks = [block for page in pages for block in re.findall(r"(?ms)^(?:```|\.EX).*?\n(.*?)^(?:```|\.EE)", page.read_text())]
    lines = "".join(blocks).replace("\\-", "-").replace("\\(aq", "'").splitlines()
    commands = [re.match(r"(?:\$ )?(?:sudo )?(fastre(?:c|ad) .*?)(?: +#.*| &)?$", line) for line in lines]
    return sorted({command[1] for command in commands if command})


def fit_to_a_test(line, pid):
    """Gives it an end and this test's files, and keeps it off other processes' user stacks."""
    recorder, pipe, reader = line.replace("/srv/profiles/", "profiles/").replace("-p 1234", f"-p {pid}").partition(" | ")
    if not line.startswith("fastrec "):
        return line
    recorder = re.sub(r" -a ?-?g\b", r"\g<0> --kernel-callchains", recorder)
    return (recorder if " -- " in re.sub("'.*?'", "", recorder) else f"{recorder} -- make") + pipe + reader


@pytest.mark.tracefs
@pytest.mark.program("clang")
@pytest.mark.parametrize("part", range(3))
def test_the_command_lines_of_its_manual(lab, first_tree, part):
    lines = documented_lines(first_tree)
    assert len(lines) >= 20
    require("no libbpf" not in lab.record("-e", "absent.o", status=129).stderr, "a build with libbpf")
    shims = lab.logs / "bin"
    shims.mkdir()
    for name in ("make", "sleep"):
        (shims / name).write_text(f"#!/bin/sh\nexec {lab.workload('spin')} 20\n")
        (shims / name).chmod(0o755)
    env = {"PATH": f"{shims}:{lab.fastrec.parent}:{lab.fastread.parent}:{os.environ['PATH']}"}
    source = first_tree / "tests/workloads/emit.bpf.c"
    build = f"clang -O2 -g -target bpf -idirafter /usr/include/$(gcc -print-multiarch) -c {source} -o ../emit.bpf.o"
    prepare = "mkdir profiles && seq 99999 >big-file && cp ../emit.bpf.o . && fastrec -q -g --switch-output make && fastrec -qg make"
    for number, line in enumerate(lines[part::3]):
        folder = lab.dir / str(number)
        folder.mkdir()
        lab.run("sh", "-c", prepare if number else f"{build} && {prepare}", cwd=folder, env=env)
        target = lab.hold("spin", 1)
        done = lab.run("bash", "-o", "pipefail", "-c", fit_to_a_test(line, target.pid), cwd=folder, env=env)
        assert "Captured and wrote" in done.stderr or line.startswith("fastread "), line
