"""fastread check and unpack, and the command line."""

import json
import os
import re
import resource
import select
import signal
import struct
import subprocess
import time

import pytest

from harness import ROOT, STORM_EVENT, PerfData, check_storm, perf_script
from made_up import MadeUp, MadeUpRotated


def check(lab, *args, **options):
    return json.loads(lab.read("check", "--json", *args, **options).stdout)


def traced_times(lab, *args):
    lines = lab.read("trace", *args).stdout.splitlines()
    return [int(line.split()[0].replace(".", "")) for line in lines if line[0] != "\t"]


def simple(path, times):
    made = MadeUp()
    made.comm(7, "seven", time=min(times))
    for moment in times:
        made.sample(7, 0x1000, time=moment)
    return made.write(path)


@pytest.mark.tracefs
@pytest.mark.parametrize("layout", [["-o", "perf.data"], ["-z", "-o", "perf.data"], ["--threads"], ["-o", "-"]])
def test_sorts_and_unpacks_what_perf_wrote(lab, layout):
    storm = [lab.workload("storm"), "-p", "2", "2000"]
    done = lab.run("perf", "record", "-q", "-B", "--no-bpf-event", "-m", "1M", *layout, "-e", STORM_EVENT, "--", *storm)
    path = done.stdout_path if layout[-1] == "-" else lab.data
    found = check(lab, "-i", path)
    assert (found["samples"], found["unknown_process_samples"], found["compressed"]) == (4000, 0, "-z" in layout)
    times = traced_times(lab, "-i", path)
    assert len(times) == 4000 and times == sorted(times)
    lab.read("unpack", "-i", path, "-o", "plain")
    check_storm(lab.dir / "plain", None, 2, 2000)
    assert len(perf_script(lab.dir / "plain")) == 4000


@pytest.mark.tracefs
def test_rotated_files_are_one_stream(lab):
    script = f"while read -r _; do {lab.workload('storm')} 2 500 & wait; echo $!; done"
    recorder = lab.start("--switch-output", "-e", STORM_EVENT, "--", "sh", "-c", script, stdin=subprocess.PIPE)
    for done in (1, 2):
        recorder.popen.stdin.write(b"\n")
        recorder.popen.stdin.flush()
        recorder.wait_for(lambda: recorder.stdout.count("\n") == done, "a storm")
        recorder.rotate()
    recorder.go().wait()
    files = recorder.rotated()
    found = check(lab, "-i", *files)
    assert found == check(lab, *(word for path in files for word in ("-i", path)))
    assert (found["files"], found["sorted"], len(found["events"])) == (3, True, len(PerfData(files[0]).attrs))
    assert found["samples"] == sum(PerfData(path).note.samples for path in files)
    assert check(lab, "-i", *reversed(files))["sorted"] is False

    lab.read("unpack", "-o", "joined", "-i", *files)
    joined = lab.dir / "joined"
    assert not PerfData(joined).is_compressed and PerfData(joined).steps_back() == 0
    assert perf_script(joined) == [line for path in files for line in perf_script(path)]
    assert check(lab, joined)["samples"] == found["samples"]
    for pid in recorder.stdout.split():
        check_storm(joined, int(pid), 2, 500)


@pytest.mark.tracefs
def test_unpacks_a_killed_recording(lab):
    recorder = lab.start("-e", STORM_EVENT, "--", "sh", "-c", f"{lab.workload('storm')} 1 3000; exec sleep 600")
    recorder.wait_for(lambda: check(lab, status=None)["samples"] >= 3000, "a checkpoint")
    recorder.signal(signal.SIGKILL)
    recorder.wait()
    assert check(lab)["unfinished_files"] == 1
    lab.read("check", "--strict", status=3)
    lab.read("unpack", "-o", "plain")
    assert check(lab, "plain")["unfinished_files"] == 0
    assert (lab.dir / "plain").stat().st_mode & 0o777 == 0o600
    check_storm(lab.dir / "plain", None, 1, 3000)
    assert perf_script(lab.dir / "plain") == perf_script(lab.data)


@pytest.mark.tracefs
def test_damage_gives_what_is_sound_and_then_its_offset(lab):
    lab.record("--no-compress", "-e", STORM_EVENT, "--", lab.workload("storm"), "1", "100")
    lab.read("check", "--strict")
    whole = lab.data.read_bytes()
    sample = PerfData(whole).samples()[60]
    offset = whole.index(struct.pack("<IIQ", sample.pid, sample.tid, sample.time)) - 24

    lab.data.write_bytes(whole[: offset + 6] + bytes(2) + whole[offset + 8 :])
    for command in (["trace"], ["report"], ["check"], ["unpack", "-o", "plain"]):
        assert f"damaged at offset {offset}:" in lab.read(*command, status=1).stderr
    assert lab.read("trace", status=1).stdout.count("lseek(") == 60
    assert len(perf_script(lab.dir / "plain")) == 60

    lab.data.write_bytes(whole[: offset + 30])
    found = check(lab, status=1)
    assert (found["ok"], found["samples"]) == (False, 60) and f"offset {offset};" in found["error"]
    assert lab.read("trace", status=1).stdout.count("lseek(") == 60
    lab.read("unpack", "-o", "plain", status=1)
    assert len(perf_script(lab.dir / "plain")) == 60

    lab.data.write_bytes(whole[: offset + 32] + struct.pack("<Q", 5) + whole[offset + 40 :])
    assert f"offset {offset}: time steps back" in lab.read("check", status=1).stderr
    lab.data.write_bytes(whole[:offset] + struct.pack("<I", 65) + whole[offset + 4 :])
    assert "noted 100 samples, and there are 99" in lab.read("check", status=1).stderr


def test_disorder_loss_and_strangers_fail_only_a_strict_check(lab):
    simple(lab.data, [1, 2, 3])
    lab.read("check", "--strict")
    found = check(lab, simple(lab.data, [1, 9, 2, 3]))
    assert (found["ok"], found["samples"], found["sorted"], found["out_of_order"]) == (True, 4, False, 2)
    lab.read("check", "--strict", status=3)

    made = MadeUp()
    for pid in (0, 2**32 - 1, 55):
        made.sample(pid, 0x1000)
    made.lose(12)
    found = check(lab, made.write(lab.data))
    assert (found["unknown_process_samples"], found["lost_samples"], found["lost_records"]) == (1, 12, 12)
    text = lab.read("check", "--strict", status=3).stdout
    assert re.search(r"lost: +12 samples\n", text) and "pid 55" in text


def test_a_cut_part_of_a_directory_does_not_hide_the_others(lab):
    (lab.dir / "parts").mkdir()
    lab.read("unpack", simple(lab.data, [1]), "-o", "parts/data")
    records = simple(lab.data, [2, 3]).read_bytes()[len(MadeUp().data) :]
    (lab.dir / "parts/data.0").write_bytes(records[:-1])
    (lab.dir / "parts/data.1").write_bytes(records)
    found = check(lab, "parts", status=1)
    assert found["samples"] == 1 + 1 + 2 and "parts/data.0 is cut short" in found["error"]


def test_a_bad_input_does_not_hide_the_others(lab):
    (lab.dir / "b").write_text("some words")
    found = check(lab, simple(lab.dir / "a", [1]), "b", simple(lab.dir / "c", [2, 3]), status=1)
    assert found["samples"] == 3 and "b is not a recording" in found["error"]


def test_reads_and_unpacks_the_other_byte_order(lab):
    made = MadeUp(">")
    made.comm(7, "big")
    made.sample(7, 0x1234)
    lab.read("unpack", "-i", made.write(lab.data), "-o", "plain")
    assert (lab.dir / "plain").read_bytes()[:8] == b"2ELIFREP"
    assert lab.read("trace", "plain").stdout.split()[2:6] == ["big", "7/7", "cpu-clock:", "0x1234"]
    assert perf_script(lab.dir / "plain", "-F", "comm,tid")[0].split() == ["big", "7"]


def test_unpack_leaves_files_alone_when_it_fails(lab):
    before = simple(lab.data, range(1, 200)).read_bytes()
    (lab.dir / "old").write_text("keep")
    (lab.dir / "link").symlink_to("old")
    other = MadeUp(config=1)
    other.sample(1, 1)
    other.write(lab.dir / "other")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    for args, reason, options in [
        (["-o", "perf.data"], "also an input", {}),
        (["-o", "link"], "not a regular file", {}),
        (["-o", "-"], "not a regular file", {}),
        (["-o", "nowhere/x"], "cannot create", {}),
        (["-o", "old", "-i", "missing"], "cannot open missing", {}),
        (["-o", "old", "-i", "perf.data", "other"], "other events", {}),
        (["-o", "old"], "File too large", {"preexec_fn": limit}),
    ]:
        assert reason in lab.read("unpack", *args, status=1, **options).stderr
    assert sorted(path.name for path in lab.dir.iterdir()) == ["link", "old", "other", "perf.data"]
    assert (lab.dir / "old").read_text() == "keep" and lab.data.read_bytes() == before


def test_unpack_never_replaces_a_recording(lab):
    """Each is what a shell makes of `unpack -o GLOB`."""
    lab.require_user_recording()
    spin = lab.spawn(lab.workload("spin"), "600000")
    recorder = lab.start("--switch-output", "-e", "cpu-clock:u", "-p", spin.pid)
    recorder.wait_for(lambda: PerfData(lab.data).note.samples, "samples")
    recorder.rotate()
    recorder.wait_for(lambda: lab.data.exists() and PerfData(lab.data).note.samples, "samples")
    first, second = recorder.stop().rotated()
    spin.signal(signal.SIGKILL)
    for name, path in (("plain.1", first), ("plain.2", second)):
        lab.read("unpack", "-o", name, path)
    simple(lab.data, [1])
    MadeUp(">").write_file(lab.dir / "big")
    (lab.dir / f"{first.name}.gz").write_bytes(b"\x1f\x8b")
    (lab.dir / "data.0").write_bytes(b"records")

    for output, *inputs in [
        (first, second),
        (first,),
        ("perf.data", second),
        ("big", second),
        (f"{first.name}.gz", second),
        ("data.0", second),
        ("plain.1", "plain.2"),
    ]:
        before = (lab.dir / output).read_bytes()
        assert "would replace the recording" in lab.read("unpack", "-o", output, *inputs, status=1).stderr
        assert (lab.dir / output).read_bytes() == before

    (lab.dir / "out").write_text("no recording")
    for inputs in ([], [first], [second], [first, second], ["plain.1", "plain.2"]):
        for _ in range(2):
            lab.read("unpack", "-o", "out", *inputs)
            assert check(lab, "out")["samples"] == check(lab, *inputs)["samples"]


def test_unpack_replaces_what_it_wrote_with_a_note_of_version_1(lab):
    made = MadeUpRotated(0)
    made.sample(0, 0x1000)
    lab.read("unpack", "-o", "plain", made.write(lab.dir / "old"))
    unpacked = bytearray((lab.dir / "plain").read_bytes())
    struct.pack_into("<II", unpacked, unpacked.index(b"FASTREC\0") + 8, 1, 96)
    (lab.dir / "plain").write_bytes(unpacked)
    lab.read("unpack", "-o", "plain", "old")
    assert PerfData(lab.dir / "plain").note.version == 3
    lab.read("unpack", "-o", "old", "plain", status=1)


def test_long_work_shows_progress_on_a_terminal(lab):
    made = MadeUp()
    start = len(made.data)
    for _ in range(5000):
        made.sample(0, 0x1000)
    screen, terminal = os.openpty()
    reader = lab.spawn(lab.fastread, "check", "-i", "-", stdin=subprocess.PIPE, stderr=terminal)
    reader.popen.stdin.write(made.data)

    def feed():
        reader.popen.stdin.write(made.data[start:])
        time.sleep(0.05)
        return select.select([screen], [], [], 0)[0]

    reader.wait_for(feed, "progress")
    assert reader.go().wait() == 0
    assert re.fullmatch(rb"(\r\x1b\[K\d+ records, \d+ MiB)+(\r\x1b\[K)?", os.read(screen, 4096))
    os.close(screen)
    os.close(terminal)


def test_a_full_disk_is_a_failure(lab):
    with open("/dev/full", "w") as full:
        assert "No space left" in lab.read("trace", simple(lab.data, [1]), stdout=full, status=1).stderr


def test_bad_command_lines_get_one_clear_line(lab):
    simple(lab.data, [1])
    for args, words in [
        ([], "name a command"),
        (["script"], "'script' is not one of"),
        (["check", "--nope"], "'--nope' is not an option"),
        (["check", "-x"], "'-x' is not an option"),
        (["check", "-i"], "--input needs a value"),
        (["check", "--json=1"], "--json takes no value"),
        (["check", "--folded"], "not an option of check"),
        (["check", "-i", "-", "-"], "only once"),
        (["unpack"], "needs -o"),
        (["report", "--folded", "--json"], "cannot go with"),
        (["report", "--sort", "comm,colour"], "cannot sort by 'colour'"),
    ]:
        done = lab.read(*args, status=2)
        assert words in done.stderr and done.stderr.count("\n") == 1 and not done.stdout
    for flag in ("--symfs", "--kallsyms"):
        assert flag in lab.read("report", flag, "missing", status=1).stderr
    assert re.fullmatch(r"fastread \d+\.\d+\.\d+\n", lab.read("--version").stdout)


def completions(lab, *words):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _fastread "$1"; echo "${COMPREPLY[@]}"'
    return lab.run("bash", "-c", script, ROOT / "completion/fastread", lab.fastread, *words).stdout.split()


def test_help_manual_and_completion_agree(lab):
    """--help is printed from the option table."""
    text = lab.read("--help").stdout
    manual = (ROOT / "man/fastread.1").read_text().replace("\\-", "-")
    tags = re.sub(r'["]|\.B[IR]?|\\f[BIR]', "", "\n".join(re.findall(r"^\.TP\n(.*)", manual, re.MULTILINE)))
    in_manual = re.findall(r"^\s*(?:(-\w)\s*,\s*)?(--[\w-]+) *([A-Z]*)", tags, re.MULTILINE)
    assert in_manual == re.findall(r"^ +(?:(-\w), )?(--[\w-]+) ([A-Z]*)", text, re.MULTILINE) != []
    commands = re.findall(r"^  ([a-z]+) ", text, re.MULTILINE)
    assert commands == re.findall(r"^\.SS (\w+)", manual, re.MULTILINE) == completions(lab, "")
    for command in commands:
        options = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", lab.read(command, "-h").stdout, re.MULTILINE)
        assert completions(lab, command, "--") == options
    assert completions(lab, "report", "--sort", "comm,s") == ["comm,sym", "comm,srcline"]
    assert completions(lab, "-i", "") == completions(lab, "report", "--since", "-") == []


def record_with_perf(lab, *layout):
    storm = [lab.workload("storm"), "1", "4000"]
    lab.run("perf", "record", "-q", "-B", "--no-bpf-event", "-m", "1M", *layout, "-e", STORM_EVENT, "--", *storm)


@pytest.mark.tracefs
def test_sorts_the_backward_rings_that_perf_wrote(lab):
    record_with_perf(lab, "--overwrite")
    traced = lab.read("trace")
    times = traced_times(lab)
    assert not traced.stderr and len(times) == 4000 and times == sorted(times)
    assert all(" storm " in line for line in traced.stdout.splitlines())


@pytest.mark.tracefs
def test_a_directory_that_is_not_whole_is_an_error(lab):
    record_with_perf(lab, "--threads")
    assert "name the directory" in check(lab, lab.data / "data", status=1)["error"]
    (lab.data / "data.0").rename(lab.data / "data.9999")
    found = check(lab, status=1)
    assert "lacks its file data.0" in found["error"] and found["samples"] == 4000
    (lab.data / "data.9999").rename(lab.data / "data.0")
    lab.read("check")
    last = max(lab.data.glob("data.*"), key=lambda part: int(part.suffix[1:]))
    last.unlink()
    assert f"lacks its file {last.name}" in check(lab, status=1)["error"] or last.name == "data.0"
    for part in lab.data.glob("data.*"):
        part.unlink()
    assert "name the directory" in check(lab, status=1)["error"]


@pytest.mark.tracefs
def test_a_directory_that_perf_inject_joined_is_whole(lab):
    record_with_perf(lab, "--threads")
    lab.run("perf", "inject", "-i", lab.data, "-o", "joined", status=None)  # it may fail at copying kcore, afterwards
    assert check(lab, "joined")["samples"] == 4000


@pytest.mark.tracefs
def test_unpack_does_not_write_over_part_of_a_directory(lab):
    record_with_perf(lab, "--threads")
    for name in ("data", "data.0", "data.9999"):
        assert "is also an input" in lab.read("unpack", "-o", lab.data / name, status=1).stderr
    lab.read("unpack", "-o", lab.data / "data.plain")
    assert check(lab)["samples"] == 4000


def test_a_killed_unpack_leaves_nothing_behind(lab):
    try:
        os.close(os.open(lab.dir, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("the file system has no files without a name")
    unpack = lab.spawn(lab.fastread, "unpack", "-i", "-", "-o", "plain", stdin=subprocess.PIPE)
    made = MadeUp()
    for _ in range(40):  # more than a pipe holds, so it has begun once they are written
        made.sample(7, 0x1000, raw=bytes(60004))
    unpack.popen.stdin.write(made.data)
    unpack.popen.stdin.flush()
    unpack.signal(signal.SIGKILL)
    unpack.wait()
    assert not list(lab.dir.iterdir())
