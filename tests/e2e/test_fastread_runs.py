"""What every command of fastread says of a run with holes in it: missing, repeated, cut, damaged or expired."""

import json
import os
import re
import shutil
import struct
import subprocess

import pytest

from harness import STORM_EVENT, PerfData, perf_script
from harness.perfdata import COMPRESSED, blocks
from made_up import MadeUp, MadeUpRotated

HOLES = ("missing_files", "repeated_files", "cut_files", "expired_samples")
COMMANDS = (["check"], ["report"], ["report", "--folded"], ["trace"], ["unpack", "-o", "joined"])
FORK_OF_A_SCAN = 1 << 13


def check(lab, *args, **options):
    return json.loads(lab.read("check", "--json", *args, **options).stdout)


def holes(found):
    return {key: found[key] for key in HOLES if found[key]}


def assert_said(lab, inputs, words, **expected):
    """By each command, and of what unpack makes of them."""
    for command in COMMANDS:
        assert words in lab.read(*command, *inputs).stderr
    assert holes(check(lab, "--strict", *inputs, status=3)) == expected
    assert holes(json.loads(lab.read("report", "--json", *inputs).stdout)) == expected
    is_repeat = expected.pop("repeated_files", 0)
    for command in ("check", "report"):
        text = lab.read(command, *inputs).stdout.lower()
        assert "repeated" in text if is_repeat else "nothing" not in text
    lab.read("unpack", "-o", "again", "joined")
    for path in ("joined", "again"):
        assert holes(check(lab, "--strict", path, status=0 if is_repeat else 3)) == expected
        assert bool(lab.read("trace", path).stderr) != bool(is_repeat)
        (lab.dir / path).unlink()


def make_run(lab, prefix, run_id, count=5, **options):
    """File N has N + 1 samples."""
    for sequence in range(count):
        made = MadeUpRotated(sequence, run_id, **options)
        made.comm(7, "seven")
        for _ in range(sequence + 1):
            made.sample(7, 0x1000)
        made.write(lab.dir / f"{prefix}{sequence}", is_last=sequence == count - 1)


@pytest.mark.tracefs
def test_the_files_of_a_recorded_run_know_their_places(lab):
    runs = []
    for name in ("one", "two"):
        recorder = lab.start("--switch-output", "-e", STORM_EVENT, "-o", name, "-p", lab.spawn("sleep", "600").pid)
        recorder.rotate()
        recorder.rotate()
        runs.append(recorder.stop().rotated())
    notes = [[PerfData(path).note for path in files] for files in runs]
    assert [note.run_flags for note in notes[0]] == [0, 0, 1]
    assert len({note.run_id for note in notes[0]}) == 1 and notes[0][0].run_id != notes[1][0].run_id
    lab.read("check", "--strict", *runs[0], *runs[1])
    lab.read("check", "--strict", runs[0][0], runs[1][2])
    first, middle, last = runs[0]
    assert_said(lab, [first, last], f"1 file of the run is missing between {first} and {last}", missing_files=1)

    # Without its end it has no note, but a checkpoint still says which file it is.
    middle.write_bytes(middle.read_bytes()[: sum(struct.unpack_from("<QQ", middle.read_bytes(), 40))])
    assert holes(check(lab, *runs[0], status=1)) == {"cut_files": 1}


@pytest.mark.parametrize("run_id", [0, 5], ids=["version 1", "version 2"])
@pytest.mark.parametrize("order", "<>")
def test_gaps_and_repeats(lab, run_id, order):
    make_run(lab, "a", run_id, order=order)
    assert_said(lab, ["a0", "a3", "a4"], "2 files of the run are missing between a0 and a3", missing_files=2)
    assert holes(check(lab, "a4", "a2", "a0", "a3", "a1")) == {}

    shutil.copy(lab.dir / "a1", lab.dir / "copy")
    lab.read("unpack", "-o", "plain", "a1")
    for repeat in ("a1", "./a1", "copy", "plain"):
        assert_said(lab, ["a0", "a1", repeat, "a2"], f"{repeat} repeats what was read from a1", repeated_files=1)
        assert check(lab, "a0", "a1", repeat, "a2")["samples"] == 1 + 2 + 3

    lab.read("unpack", "-o", "start", "a0", "a1", "a2")
    assert check(lab, "--strict", "start", "a3")["samples"] == 10
    assert holes(check(lab, "start", "a4")) == {"missing_files": 1}
    assert check(lab, "start", "a1")["samples"] == 6
    found = check(lab, "a1", "start", status=1)
    assert found["samples"] == 2 and "start has some of the same files of a run as a1" in found["error"]


def test_one_end_of_a_run_is_no_fault(lab):
    make_run(lab, "a", 5)
    for inputs, earlier, continued in ((["a2"], 2, 1), (["a3", "a4"], 3, 0), (["a0", "a1"], 0, 1)):
        for command in COMMANDS:
            done = lab.read(*command, *inputs)
            assert "part of a run" in done.stdout + done.stderr or (len(inputs) == 1 and not done.stderr)
        for found in (check(lab, "--strict", *inputs), check(lab, "--strict", "joined")):
            assert (found["earlier_files"], found["continued_runs"]) == (earlier, continued)
    assert "without 2 earlier files and the later files\n" in lab.read("report", "a2").stdout
    assert "part of a run" not in lab.read("check", *(f"a{number}" for number in range(5))).stdout


@pytest.mark.parametrize("difference", [{"first_id": 9}, {"boot_seconds": 600}])
def test_runs_without_an_id_are_told_apart(lab, difference):
    make_run(lab, "a", 0)
    make_run(lab, "b", 0, **difference)
    assert holes(check(lab, "a0", "b0")) == holes(check(lab, "a0", "b3")) == {}


def test_a_copy_of_a_file_without_a_note_is_a_repeat(lab):
    for name, address in (("a", 0x1000), ("copy", 0x1000), ("other", 0x2000)):
        made = MadeUp()
        made.sample(0, address)
        made.write(lab.dir / name)
    assert_said(lab, ["a", "copy"], "copy repeats what was read from a", repeated_files=1)
    with (lab.dir / "a").open() as file:
        found = check(lab, "other", "a", "./other", "-", stdin=file)
    assert (found["samples"], found["repeated_files"]) == (2, 2)


@pytest.mark.tracefs
@pytest.mark.parametrize("form", ["-z", "--no-compress"])
def test_a_stream_cut_between_any_two_records(lab, form):
    done = lab.record(form, "-o", "-", "-e", STORM_EVENT, "--", lab.workload("storm"), "1", "20")
    whole = done.stdout_path.read_bytes()
    assert check(lab, "--strict", done.stdout_path)["samples"] == len(perf_script(done.stdout_path)) == 20
    copier = lab.spawn("cat", done.stdout_path, stdout=subprocess.PIPE)
    assert check(lab, done.stdout_path, "-", stdin=copier.popen.stdout)["samples"] == 20

    ends = [16]
    for _, block in blocks(memoryview(whole)[16:]):
        ends.append(ends[-1] + len(block))
    for end in ends[:-1]:
        lab.data.write_bytes(whole[:end])
        done = lab.read("check", "--strict", status=None)
        assert done.status in (1, 3) and "is cut short" in done.stderr
    assert_said(lab, [], "perf.data is cut short", cut_files=1)


@pytest.mark.tracefs
@pytest.mark.parametrize("output", ["perf.data", "-"])
def test_expired_samples(lab, output):
    renamer = "import ctypes; c = ctypes.CDLL(None); c.lseek(1000000, 0, 0); [c.prctl(15, b'x') for _ in range(99999)]"
    flight = ["--overwrite", "--buffer-size", f"{2 + os.cpu_count()}M"]
    done = lab.record("-o", output, "-e", STORM_EVENT, *flight, "/usr/bin/python3", "-c", renamer)
    count = int(re.search(r"(\d+) expired", done.stderr)[1])
    assert_said(lab, [done.stdout_path if output == "-" else output], f"{count} expired sample", expired_samples=count)


@pytest.mark.tracefs
@pytest.mark.parametrize("output", ["perf.data", "-"])
def test_every_command_notices_a_flipped_bit(lab, output):
    done = lab.record("-z", "-o", output, "-e", STORM_EVENT, "--", lab.workload("storm"), "1", "2000")
    whole = (done.stdout_path if output == "-" else lab.data).read_bytes()
    at = 16 if output == "-" else struct.unpack_from("<Q", whole, 40)[0]
    for kind, block in blocks(memoryview(whole)[at:]):
        if kind == COMPRESSED:
            break
        at += len(block)
    # The record's type, which becomes filler; the checksum's magic number, and the checksum; the frame.
    for offset, bit in ((0, 0x10), (8, 4), (16, 1), (len(block) // 2, 4), (len(block) - 1, 1)):
        flipped = bytearray(whole)
        flipped[at + offset] ^= bit
        (lab.dir / "flipped").write_bytes(flipped)
        for command in COMMANDS:
            assert f"flipped is damaged at offset {at}:" in lab.read(*command, "flipped", status=1).stderr
        assert check(lab, "--strict", "joined", status=3)["cut_files"] == 1


def test_the_dead_tasks_of_hundreds_of_files_do_not_crowd_out_the_living(lab):
    """Each file opens with a thousand that have exited: more in all than a task table holds."""
    files = []
    for sequence in range(300):
        made = MadeUpRotated(sequence, 5)
        for pid in range(1000 * sequence + 1000, 1000 * sequence + 2000):
            made.fork(pid, FORK_OF_A_SCAN)
        pid = 1_000_000 + sequence
        made.fork(pid)
        made.comm(pid, "living")
        made.map(pid, 0x1000, 0x1000, "/no/program")
        made.sample(pid, 0x1000)
        files.append(made.write(lab.dir / str(sequence)))
    lab.read("unpack", "-o", "joined", *files)
    lab.read("unpack", "-o", "again", "joined")
    for inputs in (files, ["joined"], ["again"]):
        done = lab.read("report", "--folded", *inputs)
        assert done.stdout == "living;[program] 300\n" and "task table" not in done.stderr
        assert check(lab, "--strict", *inputs)["unknown_process_samples"] == 0


@pytest.mark.parametrize("order", "<>")
def test_each_part_of_a_joined_file_says_which_file_it_was(lab, order):
    make_run(lab, "a", 5, order=order)
    lab.read("unpack", "-o", "joined", "a3", "a1")
    lab.read("unpack", "-o", "again", "joined", "a4")
    filler = re.escape(struct.pack(f"{order}IHH", 65, 0, 200) + b"FASTREC\0")
    data = (lab.dir / "again").read_bytes()
    parts = [struct.unpack_from(f"{order}28xI80xQ", data, found.start()) for found in re.finditer(filler, data)]
    assert parts == [(3, 5), (1, 5), (4, 5)]
