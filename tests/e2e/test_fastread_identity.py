"""fastread names a sample only from the binary that was mapped, whoever recorded it and whatever is at its path now."""

import os
import shutil
import socket
import subprocess
import time
from collections import Counter

import pytest

from harness import perf_script
from made_up import CLOCK_DATA, HOSTNAME, KERNEL, NO_PID, MadeUp, MadeUpRotated
from toolchain import BASE, build, build_id, keep, names, place_of, reasons, record_samples, report, rows

pytestmark = pytest.mark.program("readelf")
TEXT, MODULE = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000
SECOND = 10**9


@pytest.fixture
def builds(lab):
    """The paths of two builds, and an address that is in `one` of the first and in `two` of the second."""
    first, second = build(lab, "first", "one"), build(lab, "second", "two")
    assert place_of(lab, first, "one") == place_of(lab, second, "two")
    return first, second, place_of(lab, first, "one")


def of_this_host(made):
    made.now = max(made.now, time.clock_gettime_ns(time.CLOCK_BOOTTIME))
    made.feature(HOSTNAME, made.string(socket.gethostname()))
    return made


def test_each_store_is_searched_and_its_copies_are_confirmed(lab, builds):
    first, second, place = builds
    key = build_id(lab, first)
    (lab.dir / "kept").mkdir()
    data = record_samples(lab, second, [place], build_id=key).rename(lab.dir / "kept/perf.data")
    assert names(lab, data) == {None: 1} and "build id differs" in reasons(lab, data)
    for store, args in ((lab.home / ".debug", []), (lab.dir / "kept/.debug", []), (lab.dir / "s", ["--buildid-dir=s"])):
        keep(store, key, "elf", second)
        assert names(lab, data, *args) == {None: 1}
        keep(store, key, "elf", first)
        assert names(lab, data, *args) == {"one": 1}
        shutil.rmtree(store)
    keep(lab.home / ".debug", key, "elf", first)
    assert names(lab, data, "--buildid-dir", "kept") == {None: 1}
    assert "--buildid-dir needs a directory" in lab.read("report", data, "--buildid-dir", "s", status=1).stderr


def test_one_build_is_known_at_any_path(lab, builds):
    first, second, place = builds
    made = MadeUp()
    for pid, path, built in ((7, first, first), (8, "/gone/copy", first), (9, first, second)):
        made.map(pid, BASE, BASE, path, build_id=build_id(lab, built))
        made.sample(pid, place)
    found = rows(report(lab, "--sort", "pid,dso,sym", made.write(lab.data)))
    assert {row["pid"]: (row["dso"], row["sym"]) for row in found} == {
        7: ("first", "one"),
        8: ("copy", "one"),
        9: ("first", None),
    }


def test_what_perf_keeps_is_used(lab):
    lab.require_user_recording()
    program = build(lab, "app", "one")
    lab.run("perf", "record", "--no-bpf-event", "-e", "cpu-clock:u", "--", program)
    samples = names(lab)["one"]
    program.unlink()
    build(lab, "app", "two")
    assert names(lab)["one"] == samples > 0


@pytest.mark.parametrize("layout", ["file", "pipe"])
def test_a_binary_without_a_build_id_is_not_named_after_its_successor(lab, layout):
    lab.require_user_recording()
    program, successor = build(lab, "app", "one", "-Wl,--build-id=none"), build(lab, "next", "two")
    done = lab.record("-N", "-e", "cpu-clock:u", "-o", "-" if layout == "pipe" else lab.data, "--", program)
    data = done.stdout_path if layout == "pipe" else lab.data
    samples = names(lab, data)["one"]
    saved = lab.dir / "root" / program.relative_to("/")
    saved.parent.mkdir(parents=True)
    shutil.copy(program, saved)
    program.write_bytes(successor.read_bytes())
    assert not names(lab, data).keys() & {"one", "two"} and "not the one that was recorded" in reasons(lab, data)
    assert names(lab, data, "--symfs", "root")["one"] == samples > 0


def test_an_inode_counts_only_from_its_last_change_and_on_its_own_host(lab, builds):
    first, _, place = builds
    changed = first.stat().st_ctime_ns
    for host, expected in ((socket.gethostname(), {None: 1, "one": 2}), ("elsewhere", {None: 3})):
        made = MadeUp()
        made.feature(HOSTNAME, made.string(host))
        made.feature(CLOCK_DATA, made.pack("IIQQ", 1, 1, changed, 5 * SECOND))
        for pid, made.now, count in ((7, 4 * SECOND, 1), (8, 5 * SECOND, 2)):
            made.map(pid, BASE, BASE, first)
            for _ in range(count):
                made.sample(pid, place)
        assert names(lab, made.write(lab.data)) == expected
        assert ("no build id" if host == "elsewhere" else "changed since it was mapped") in reasons(lab)
        assert names(lab, "--symfs", "/") == {"one": 3}


def test_without_a_clock_a_file_must_be_older_than_the_recording(lab, builds):
    first, _, place = builds
    record_samples(lab, first, [place])
    assert names(lab) == {"one": 1}
    os.utime(lab.data, ns=(0, first.stat().st_ctime_ns - 1))
    assert names(lab) == {None: 1}


@pytest.mark.parametrize("recorder", ["perf", "version 1"])
def test_an_id_by_path_does_not_hold_for_two_inodes(lab, builds, recorder):
    """The first process ran in a container, or before a deploy. The id is that of the second one's file."""
    first, second, place = builds
    made = of_this_host(MadeUp() if recorder == "perf" else MadeUpRotated(0, boot_seconds=int(time.time()) + 1))
    made.list_build_ids((second, build_id(lab, second)))
    for pid, file in ((7, first), (8, second)):
        made.map(pid, BASE, BASE, second, status=file.stat())
        made.sample(pid, place)
    (made.write_file if recorder == "perf" else made.write)(lab.data)
    assert names(lab) == {None: 1, "two": 1} and "several files at this path" in reasons(lab)
    keep(lab.home / ".debug", build_id(lab, second), "elf", second)
    second.unlink()
    with lab.data.open() as file:
        assert names(lab) == names(lab, "-", stdin=file) == {None: 2}


def test_an_id_that_perf_read_from_the_hosts_file_does_not_hold_for_a_containers(lab, builds):
    first, second, place = builds
    made = of_this_host(MadeUp())
    made.list_build_ids((second, build_id(lab, second)))
    made.map(7, BASE, BASE, second, status=first.stat())
    made.sample(7, place)
    made.write_file(lab.data)
    assert names(lab) == {None: 1} and "from another file" in reasons(lab)
    os.utime(lab.data, ns=(0, second.stat().st_ctime_ns - 1))  # so the same build was installed again afterwards
    assert names(lab) == {"two": 1}


@pytest.mark.parametrize("order", "<>")
def test_version_1_files_are_joined_across_a_deploy(lab, builds, order):
    first, second, place = builds
    for sequence, (file, is_listed) in enumerate(((first, True), (second, True), (lab.fastread, False))):
        made = MadeUpRotated(sequence, order=order)
        made.list_build_ids(("/steady", bytes([1] * 20)), *[("/app", build_id(lab, file))] * is_listed)
        made.map(7, BASE, BASE, "/app", status=file.stat())
        made.sample(7, place)
        made.write(lab.dir / str(sequence))
        keep(lab.home / ".debug", build_id(lab, file), "elf", file)
    lab.read("unpack", "-o", "joined", "0", "1", "2")
    assert names(lab, "0", "1", "2") == names(lab, "joined") == {"one": 1, "two": 1, None: 1}
    lab.read("unpack", "-o", "later", "1", "2")
    assert names(lab, "later") == {"two": 1, None: 1}
    for joined in ("joined", "later"):
        features = (lab.dir / joined).read_bytes().rpartition(b"FASTREC")[2]
        assert b"/steady" in features and b"/app" not in features


def test_a_joined_run_has_both_builds_for_fastread_and_perf(lab, builds):
    lab.require_user_recording()
    first, _, _ = builds
    script = "./first; echo done; read -r _; mv second first; ./first"
    recorder = lab.start("--switch-output", "-e", "cpu-clock:u", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    recorder.wait_for(lambda: "done" in recorder.stdout, "the first build")
    recorder.rotate()
    recorder.go().wait()
    lab.read("unpack", "-o", "joined", *recorder.rotated())
    first.unlink()
    found = names(lab, "joined")
    assert found == names(lab, *recorder.rotated()) and found["one"] and found["two"]
    theirs = Counter(line.split()[-1] for line in perf_script(lab.dir / "joined", "-F", "ip,sym", home=lab.home))
    assert (theirs["one"], theirs["two"]) == (found["one"], found["two"])


@pytest.mark.root
def test_the_ids_at_the_start_of_a_pipe_survive_unpack(lab):
    piped = lab.record("-e", "cpu-clock", "-o", "-", "--", "true").stdout_path
    lab.read("unpack", "-o", "plain", piped)
    kernel = lab.run("perf", "buildid-list", "-k").stdout.strip()
    assert f"{kernel} [kernel.kallsyms]" in lab.run("perf", "buildid-list", "-i", "plain").stdout


def test_the_kernel_and_a_module_come_from_a_store_of_another_boot(lab):
    moved, ids = 0x200000, {"[kernel.kallsyms]": bytes([1] * 20), "/lib/my_fs.ko": bytes([2] * 20)}
    kernel = f"{TEXT + moved:x} T _text\n{TEXT + moved + 0x100:x} t idle\n"
    lines = ((0, "a __module_base"), (0x10, "t first"), (0x80, "t second"))
    module = "".join(f"{MODULE + moved + offset:x} {text}\t[my_fs]\n" for offset, text in lines)
    made = MadeUp()
    made.list_build_ids(*ids.items())
    made.map(NO_PID, TEXT, 0x10000, "[kernel.kallsyms]_text", offset=TEXT)
    made.map(NO_PID, MODULE, 0x1000, "/lib/my_fs.ko")
    made.sample(0, TEXT + 0x110, KERNEL)
    made.sample(0, MODULE + 0x70, KERNEL)
    assert names(lab, made.write_file(lab.data)) == {None: 2}
    for key, text in zip(ids.values(), (kernel, module)):
        (lab.dir / "lines").write_text(text)
        keep(lab.home / ".debug", key, "kallsyms", lab.dir / "lines")
    assert names(lab) == {"idle": 1, "first": 1}
