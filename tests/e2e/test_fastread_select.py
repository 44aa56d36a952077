"""Folders, windows and filters, on made-up recordings with known contents and on real ones."""

import gzip
import json
import os
import re
import shutil
import struct
from collections import Counter
from datetime import datetime

import pytest

from harness import STORM_EVENT, perf_script, wait_until
from harness.store import ROUNDS, build
from made_up import CLOCK_DATA, ID, KERNEL, PERIOD, READ, USER, MadeUp, MadeUpRotated, padded

SECOND = 10**9
BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"
CGROUP = 1 << 21
FINISHED_ROUND = 68


class Timed(MadeUpRotated):
    """A file of a run whose clock says 1000 s at `origin`. Times are seconds after that."""

    def __init__(self, sequence=0, origin="2026-03-01T10:00:00+01:00", run_id=5, opened=0, names=(), **options):
        super().__init__(sequence, run_id, **options)
        wall = int(datetime.fromisoformat(origin).timestamp())
        self.now = self.ns(opened)
        self.feature(CLOCK_DATA, self.pack("IIQQ", 1, 1, (wall + opened) * SECOND, self.now))
        if names:
            self.feature(12, self.pack("II", len(names), 128) + b"".join(map(self.describe, self.attrs, names)))
        self.tid, self.cpu = None, 0
        self.add(FINISHED_ROUND)

    def describe(self, attr, name):
        return attr + self.pack("I", 0) + self.string(name)

    @staticmethod
    def ns(seconds):
        return int((1000 + seconds) * SECOND)

    def stamp(self, pid, time=None, event=0):
        identity = self.pack("Q", self.first_id + event) if self.fields & ID else b""
        return self.pack("IIQ", pid, self.tid or pid, self.now) + identity + self.pack("II", self.cpu, 0)

    def at(self, seconds):
        self.now = self.ns(seconds)
        return self

    def tick(self, seconds, pid=7, tid=None, cpu=0, cgroup=None, mode=USER, **options):
        self.at(seconds).tid, self.cpu, start = tid, cpu, len(self.data)
        self.first_ns = self.first_ns if self.samples else self.now
        self.sample(pid, 0x1000, mode, **options)
        if cgroup is not None:
            self.data += self.pack("Q", cgroup)
            self.data[start + 6 : start + 8] = self.pack("H", len(self.data) - start)
        self.tid = None


def make_run(folder, count=6, name="perf.data", seconds=60, step=1, **options):
    """File N has a sample at every step of its part, all of the process "pN"."""
    folder.mkdir(exist_ok=True)
    paths = []
    for sequence in range(count):
        made = Timed(sequence, opened=sequence * seconds, **options)
        made.comm(7, f"p{sequence}")
        for at in range(sequence * seconds, (sequence + 1) * seconds, step):
            made.tick(at)
        paths.append(made.write(folder / f"{name}.20260301{sequence:08}", is_last=sequence == count - 1))
    return paths


def read(lab, *args, **options):
    return lab.read(*args, env={"TZ": BERLIN}, **options)


def check(lab, *args, **options):
    return json.loads(read(lab, "check", "--json", *args, **options).stdout)


def by_comm(lab, *args, weight="samples"):
    """And there is no warning."""
    done = read(lab, "report", "--json", "--sort", "comm", *args)
    assert not done.stderr
    counts = Counter()
    for event in json.loads(done.stdout)["events"]:
        counts.update({row["comm"]: row[weight] for row in event["rows"]})
    return counts


def listed(lab, *args, **options):
    return json.loads(read(lab, "list", "--json", *args, **options).stdout)["files"]


def damage_records(path):
    content = bytearray(path.read_bytes())
    start, size = struct.unpack_from("<QQ", content, 40)
    content[start : start + size] = bytes(size)
    path.write_bytes(content)


def make_unfinished(path):
    """It becomes what a killed recorder leaves."""
    content = path.read_bytes()
    flags = content.rindex(b"FASTREC\0") + 16
    path.write_bytes(content[:flags] + bytes(4) + content[flags + 4 :])
    return path.rename(path.with_name("perf.data"))


def test_a_folder_is_its_recordings_in_time_order(lab):
    folder = lab.dir / "files"
    early = make_run(folder, 3, "z")
    late = make_run(folder, 2, "a", origin="2026-03-01T11:00:00+01:00", run_id=4, order=">")
    Timed(1, opened=500).write(early[1])  # it has no samples, and its clock has jumped
    (folder / ".debug").mkdir()
    (folder / "more").mkdir()
    os.mkfifo(folder / "control")
    shutil.copy(early[0], folder / ".fastrec-1-2")
    for name in ("stats.json", "flame.svg", "perf.data.2026030110000000.html", "empty"):
        (folder / name).write_text("" if name == "empty" else "some other thing")
    read(lab, "unpack", "-o", folder / "plain", early[0])
    read(lab, "pack", "-o", folder / "run.tar", early[0])
    assert [file["file"] for file in listed(lab, folder)] == list(map(str, early + late))
    assert check(lab, "--strict", "-i", f"{folder}/")["samples"] == 240
    assert "time:       2026-03-01 10:00:00 to 11:01:59 +01:00\n" in read(lab, "check", folder).stdout

    late[0].write_bytes(late[0].read_bytes()[:-500])
    found = check(lab, folder, "--until", "10:00:30", status=1)
    assert found["samples"] == 30 and f"{late[0]} is damaged or cut" in found["error"]
    late[0].unlink()
    late[1].write_text("it was a recording")
    assert f"{late[1]} is not a recording" in check(lab, folder, status=1)["error"]
    assert "there is no recording in" in read(lab, "report", folder / "more", status=1).stderr


def test_by_default_the_stamped_files_are_read(lab):
    assert "cannot open perf.data" in read(lab, "report", status=1).stderr
    make_run(lab.dir, 2)
    make_run(lab.dir, 1, "other", run_id=6)[0].rename(lab.dir / "perf.data.old")
    assert by_comm(lab) == {"p0": 60, "p1": 60}
    (lab.dir / "perf.data.old").rename(lab.data)
    assert by_comm(lab) == {"p0": 60}
    assert "`-i .` reads all" in read(lab, "report", "--since", "10:01:30", status=1).stderr


def test_a_killed_recorders_file_goes_with_the_rest_of_its_run(lab):
    make_unfinished(make_run(lab.dir, 2)[1])
    read(lab, "pack", "-o", "run.tar", ".")
    assert by_comm(lab, ".") == by_comm(lab, "run.tar") == {"p0": 60, "p1": 60}
    assert by_comm(lab) == {"p1": 60}
    make_unfinished(make_run(lab.dir, 1, "new", step=10, run_id=6, origin="2026-03-02T10:00:00+01:00")[0])
    assert by_comm(lab) == {"p0": 6}


def test_a_file_called_data_makes_no_directory_of_perfs(lab):
    make_run(lab.dir / "files", 1)
    (lab.dir / "files/data").write_text("what the workload read")
    assert by_comm(lab, "files") == {"p0": 60}


def test_many_files_need_few_descriptors(lab):
    make_run(lab.dir / "files", 300, seconds=1)
    done = lab.run("prlimit", "--nofile=16", lab.fastread, "check", "--strict", "--json", "files")
    assert json.loads(done.stdout)["samples"] == 300


def test_files_that_change_while_others_are_read(lab):
    """The first input is a fifo, which holds the reader up after it has listed the folder."""
    paths = make_run(lab.dir / "files", 3)
    live = make_unfinished(paths[2])
    os.mkfifo(lab.dir / "fifo")
    reader = lab.spawn(lab.fastread, "check", "--json", "fifo", "files")
    with (lab.dir / "fifo").open("wb") as fifo:
        paths[0].unlink()
        live.rename(paths[2])
        Timed(3, opened=180).write(live)
        made = MadeUp()
        made.comm(7, "seven")
        fifo.write(made.data)
    reader.wait()
    assert reader.returncode == 0 and json.loads(reader.stdout)["samples"] == 120
    assert f"{paths[0].name} was deleted before it could be read" in reader.stderr


@pytest.mark.parametrize(
    ("since", "until"),
    [
        ("10:01:50", "10:02:05"),
        ("2026-03-01 10:01:50", "10:02:05"),
        ("10:01:49.5", "2026-03-01T09:02:04.001Z"),
        ("Mar 1 10:01:50", "+15s"),
        ("start+110s", "end-235s"),
    ],
)
def test_a_window_reads_only_its_files(lab, since, until):
    paths = make_run(lab.dir / "files")
    for path in (paths[0], *paths[3:]):
        damage_records(path)
    window = ("--since", since, "--until", until)
    assert by_comm(lab, "files", *window) == by_comm(lab, *paths, *window) == {"p1": 10, "p2": 5}
    found = check(lab, "--strict", "files", *window)
    assert (found["files"], found["skipped_files"], found["unselected_samples"]) == (2, 4, 105)
    assert (found["earlier_files"], found["continued_runs"], found["events"][0]["samples"]) == (0, 0, 15)
    assert (found["first_ns"], found["last_ns"]) == (Timed.ns(110), Timed.ns(124))


def test_reading_ends_with_the_window_except_to_check(lab):
    [path] = make_run(lab.dir / "files", 1)
    content = bytearray(path.read_bytes())
    end = sum(struct.unpack_from("<QQ", content, 40))
    content[end - 200 : end] = bytes(200)
    path.write_bytes(content)
    assert by_comm(lab, path, "--until", "10:00:30") == {"p0": 30}
    assert not check(lab, path, "--until", "10:00:30", status=1)["ok"]


def test_files_that_the_window_needs_are_missed(lab):
    paths = make_run(lab.dir / "files")
    paths[0].unlink()
    paths[3].unlink()
    assert check(lab, "files", "--since", "10:02", "--until", "10:05")["missing_files"] == 1
    assert check(lab, "files", "--since", "10:02", "--until", "10:03:30")["continued_runs"] == 1
    assert check(lab, "files", "--since", "9:59", "--until", "10:02")["earlier_files"] == 1
    assert by_comm(lab, "files", "--since", "10:01", "--until", "10:02:30") == {"p1": 60, "p2": 30}


@pytest.mark.parametrize(
    ("origin", "hours", "typed", "readings"),
    [
        ("2026-03-01T10:00:00+01:00", 26, "10:12", ["2026-03-01T10:12:00+01:00", "2026-03-02T10:12:00+01:00"]),
        ("2026-10-25T01:00:00+02:00", 4, "2026-10-25 02:12", ["2026-10-25T02:12:00+02:00", "2026-10-25T02:12:00+01:00"]),
    ],
)
def test_an_ambiguous_time_names_both_readings(lab, origin, hours, typed, readings):
    make_run(lab.dir / "files", hours, seconds=3600, step=600, origin=origin)
    message = read(lab, "report", "files", "--since", typed, "--until", "+10min", status=2).stderr
    assert re.findall(r"\d+-\d+-\d+T[\d:+]+", message) == readings
    found = [by_comm(lab, "files", "--since", reading, "--until", "+10min") for reading in readings]
    assert found == ([{"p0": 1}, {"p24": 1}] if hours == 26 else [{"p1": 1}, {"p2": 1}])


def test_a_window_across_midnight(lab):
    make_run(lab.dir / "files", origin="2026-02-28T23:57:00+01:00")
    assert by_comm(lab, "files", "--since", "23:59:50", "--until", "0:00:05") == {"p2": 10, "p3": 5}
    assert by_comm(lab, "files", "--since", "00:02:30") == {"p5": 30}


def test_an_empty_window_says_what_there_is(lab):
    make_run(lab.dir / "files", step=20)
    covered = "the recordings cover 2026-03-01 10:00:00.000 to 10:05:40.000 +01:00"
    assert covered in read(lab, "report", "files", "--since", "11:00", status=1).stderr
    message = read(lab, "report", "files", "--since", "-5min", status=1).stderr
    assert covered in message and "counts back from now" in message
    assert covered in read(lab, "report", "files", "--since", "10:00:05", "--until", "+1s").stderr
    for wrong in (["--since", "teatime"], ["--until", "25:00"], ["--since", "10:02", "--until", "10:02"]):
        assert wrong[1] in read(lab, "report", "files", *wrong, status=2).stderr
    assert "is empty" in read(lab, "report", "files", "--since", "10:01", "--until", "9:59", status=2).stderr


def test_pipes_and_packs_obey_a_window(lab):
    paths = make_run(lab.dir / "files")
    window, expected = ("--since", "10:01:50", "--until", "10:02:05"), {"p1": 10, "p2": 5}
    read(lab, "pack", "-o", "all.tar.gz", "files")
    assert by_comm(lab, "all.tar.gz", *window) == expected
    for source, wanted in (("all.tar.gz", "p1;[unknown] 10\np2;[unknown] 5\n"), (paths[1], "p1;[unknown] 10\n")):
        script = f'cat {source} | TZ={BERLIN} "$@"'
        assert lab.run("sh", "-c", script, "sh", lab.fastread, "report", "--folded", "-", *window).stdout == wanted
    read(lab, "pack", "-o", "part.tar", "files", *window)
    assert [file["file"] for file in listed(lab, "part.tar")] == [f"part.tar:{path.name}" for path in paths[1:3]]
    assert "pack takes whole files" in read(lab, "pack", "-o", "no.tar", "files", "--pid", "7", status=2).stderr
    assert not (lab.dir / "no.tar").exists()


def test_a_recording_without_dates_takes_times_from_its_ends(lab):
    made = MadeUp()
    made.comm(7, "seven")
    for second in range(1, 11):
        made.sample(7, 0x1000, time=second * SECOND)
    (lab.dir / "files").mkdir()
    for path in (made.write(lab.dir / "piped"), made.write_file(lab.dir / "files/perfs")):
        assert "has no wall-clock times" in read(lab, "report", path, "--since", "10:12", status=1).stderr
        assert by_comm(lab, path, "--since", "start+2s", "--until", "end-3s") == {"seven": 5}
    make_run(lab.dir / "files", 1)
    done = read(lab, "check", "--json", "files", "--since", "10:00:50")
    assert json.loads(done.stdout)["samples"] == 10 and "perfs has no wall-clock times, and is left out" in done.stderr


def test_waits_are_cut_to_the_window(lab):
    """Each file has one wait, which fills its minute and is stamped with the end of that."""
    (lab.dir / "files").mkdir()
    for sequence in range(4):
        made = Timed(sequence, opened=60 * sequence + 1, config=10, fields=PERIOD, names=["offcpu-time"])
        made.comm(7, f"p{sequence}")
        made.tick(60 * sequence + 60, period=60 * SECOND)
        made.write(lab.dir / f"files/{sequence}")
    assert by_comm(lab, "files", "--since", "10:01:00.25", "--until", "+0.5s", weight="period") == {"p1": SECOND // 2}
    window = ("--since", "10:01:50", "--until", "10:02:05")
    read(lab, "unpack", "-o", "plain", "files", *window)
    for inputs in (("files", *window), ("plain",)):
        assert by_comm(lab, *inputs, weight="period") == {"p1": 10 * SECOND, "p2": 5 * SECOND}
    assert check(lab, "--strict", "plain")["last_ns"] == Timed.ns(125)


@pytest.mark.tracefs
@pytest.mark.parametrize(
    "flags",
    [
        ("-e", "sched:sched_switch", "--switch-events", "--switch-output=100ms"),
        ("--off-cpu", "--off-cpu-thresh=0", "--overwrite", "-g", "--switch-output=64K", "--no-compress"),
    ],
    ids=["sched_switch", "a parted dump"],
)
def test_a_wait_that_spans_files_is_in_each_window(lab, flags):
    """sh waits all the time for bash, which tells a time early in that wait and then fills more files."""
    script = "sleep 0.2; date +%s.%N; sleep 0.2; seq 100 | xargs -n1 true; :"
    since = lab.run(lab.fastrec, *flags, "--", "sh", "-c", f"bash -c '{script}'; :").stdout.strip()
    window = ("--since", f"@{since}", "--until", "+10ms", "--comm", "sh")
    assert len(listed(lab)) > 1
    assert by_comm(lab, *window, weight="period") == {"sh": pytest.approx(10**7, rel=0.01)}


def test_only_the_losses_that_may_be_of_the_window_count(lab):
    made = Timed()
    made.comm(7, "seven")
    for second, lost in ((5, 1), (15, 20), (25, 300), (35, 4000)):
        made.tick(second - 1)
        made.at(second).lose(lost)
        made.throttle()
    made.cpu = 1  # it has had no sample since the window, so its ring may have been full ever since
    made.lose(50000)
    made.tick(40)
    made.write(lab.data)
    found = check(lab, "--since", "10:00:10", "--until", "10:00:20")
    assert (found["lost_samples"], found["lost_records"], found["throttled"]) == (50020, 50020, 1)


def make_mixture(path, order="<"):
    """Each kind of sample has its own power of two as its count."""
    made = Timed(order=order, events=2, fields=CGROUP, names=["cpu-clock:ppp", "cpu/event=1,umask=2/u"])
    for number, name in enumerate(("/", "/system.slice/web.service", "/system.slice/web.service/jobs", "/webs"), 1):
        made.add(19, made.pack("Q", number) + padded(name) + made.stamp(0))
    made.comm(7, "a-very-long-nam")
    made.comm(8, "db")
    made.add(3, made.pack("II", 8, 9) + padded("db worker") + made.stamp(8))
    kinds = (
        {"pid": 0, "mode": KERNEL, "cgroup": 1},
        {"pid": 7, "cgroup": 2},
        {"pid": 8, "cpu": 1, "cgroup": 3},
        {"pid": 8, "tid": 9, "cpu": 5, "cgroup": 4},
        {"pid": 7, "cpu": 1, "event": 1, "cgroup": 2},
    )
    for power, kind in enumerate(kinds):
        for _ in range(2**power):
            made.tick(power, **kind)
    made.comm(7, "renamed")
    for _ in range(32):
        made.tick(9, cgroup=1)
    return made.write(path, is_last=True)


@pytest.mark.parametrize("order", "<>")
def test_filters(lab, order):
    make_mixture(lab.data, order)
    for args, expected in (
        (["--no-idle"], 62),
        (["--pid", "8"], 12),
        (["--pid", "0, 8"], 13),
        (["-p", "8\n7 ", "--tid", "9", "--tid", "7"], 58),
        (["--cpu", "1,4-6"], 28),
        (["--comm", "a-very-long-name"], 18),
        (["--comm", "db worker,swapper"], 9),
        (["--comm", "db*"], 12),
        (["--cgroup", "web.service"], 22),
        (["--cgroup", "/sys/fs/cgroup/system.slice/web.service/jobs/", "-G", "/webs"], 12),
        (["--event", "cpu-clock"], 47),
        (["--event", "cpu/event=1,umask=2/"], 16),
        (["--pid", "7", "--cpu", "0", "--until", "10:00:05"], 2),
    ):
        done = read(lab, "check", "--json", *args)
        assert (args, json.loads(done.stdout)["samples"], done.stderr) == (args, expected, "")
        read(lab, "unpack", "-o", "plain", *args)
        assert check(lab, "--strict", "plain")["samples"] == expected
    assert by_comm(lab, "--cgroup", "web.service", "-e", "cpu-clock") == {"a-very-long-nam": 2, "db": 4}


def test_filters_that_find_nothing_say_what_there_is(lab):
    make_mixture(lab.data)
    for args, status, words in (
        (["--comm", "db,nginx"], 0, "nothing matches --comm nginx; the names are renamed, a-very-long-nam, db worker, db,"),
        (["--pid", "9"], 0, "the pids are 7, 8, 0"),
        (["--cgroup", "/web.service"], 0, "/system.slice/web.service,"),
        (["--pid", "8", "--cpu", "0"], 0, "no sample passes all of the filters"),
        (["--event", "cycles"], 1, "the events are cpu-clock:ppp, cpu/event=1,umask=2/u"),
        (["--pid", "db"], 2, "use --comm"),
        (["--cpu", "3-1"], 2, "not a list of CPUs"),
        (["--comm", " , "], 2, "--comm needs a value"),
    ):
        assert words in read(lab, "report", *args, status=status).stderr
    assert "no sample is selected" in read(lab, "unpack", "-o", "plain", "--pid", "9", status=1).stderr
    assert not (lab.dir / "plain").exists()


def test_unpack_selects_by_name_in_a_file_that_is_not_sorted(lab):
    made = MadeUp()
    made.comm(7, "before", time=10)
    for at in (20, 40, 50):
        made.sample(7, 0x1000, time=at)
    made.comm(7, "after", time=30)
    made.write_file(lab.data)
    read(lab, "unpack", "-o", "plain", "--comm", "after")
    assert by_comm(lab, "plain") == {"after": 2}


def test_unpack_leaves_the_other_samples_out_of_a_counter(lab):
    made = Timed(fields=READ)
    made.comm(7, "seven")
    made.comm(8, "eight")
    for second, (pid, value) in enumerate(((7, 1), (8, 21), (7, 321), (8, 4321))):
        made.tick(second, pid, value=value)
    made.write(lab.data, is_last=True)
    read(lab, "unpack", "-o", "plain", "--pid", "8")
    rows = json.loads(read(lab, "report", "--json", "plain").stdout)["events"][0]["rows"]
    assert [(row["samples"], row["period"]) for row in rows] == [(2, 4020)]


def test_what_was_unpacked_is_left_out_of_a_folder_only_beside_its_source(lab):
    files = dict(zip(("first", "second", "third"), make_run(lab.dir / "run", 3)))
    for name, args in {
        "one": [files["second"]],
        "two": [files["second"], files["third"]],
        "within": ["run", "--since", "10:01:30", "--until", "+10s"],
        "across": ["run", "--since", "10:00:50", "--until", "+20s"],
    }.items():
        files[name] = lab.dir / name
        read(lab, "unpack", "-o", name, *args)
    for present, kept in {
        "first one": "first one",
        "first second one within": "first second",
        "first one within": "first one",
        "third two": "third",
        "across one": "one",
        "across third": "across third",
    }.items():
        (lab.dir / present).mkdir()
        for name in present.split():
            shutil.copy(files[name], lab.dir / present / name)
        assert [os.path.basename(file["file"]) for file in listed(lab, present)] == kept.split(), present


def test_no_command_writes_over_what_it_finds_in_a_folder(lab):
    [path] = make_run(lab.dir / "files", 1)
    (lab.dir / "plain").mkdir()
    read(lab, "unpack", "-o", "plain/one", path)
    read(lab, "pack", "-o", "run.pb.gz", path)
    (lab.dir / "old.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert "is also an input" in read(lab, "unpack", "-o", "plain/one", "plain", status=1).stderr
    shutil.copy(lab.dir / "plain/one", lab.dir / path.name)
    assert "is also an input" in read(lab, "unpack", "-o", path.name, "--until", "+1s", status=1).stderr
    shutil.copy(path, lab.dir / "recording.svg")
    assert "would replace" in read(lab, "flame", "-o", "recording.svg", "files", status=1).stderr
    for output in (path, "run.pb.gz", "old.gz"):
        before = (lab.dir / output).read_bytes()
        read(lab, "export", "--format", "pprof", "-o", output, "files", status=1)
        assert (lab.dir / output).read_bytes() == before
    for _ in range(2):
        read(lab, "unpack", "-o", "files/plain", "files")
        read(lab, "flame", "-o", f"{path}.html", "files")
        read(lab, "export", "--format", "pprof", "-o", f"{path}.pb.gz", "files")


@pytest.mark.tracefs
def test_a_window_of_a_run_that_is_still_recording(lab):
    """The second of three storms is between two readings of the wall clock, and the third is in the live file."""
    storms = [lab.hold("storm", 1, calls) for calls in (100, 200, 300)]
    pids = ",".join(str(process.pid) for process in (*storms, lab.spawn("sleep", "600")))
    recorder = lab.start("--switch-output", "-e", STORM_EVENT, "-p", pids)

    def total(*args):
        return json.loads(lab.read("check", "--json", *args).stdout)["samples"]

    storms[0].go().wait()
    recorder.rotate()
    since = datetime.now()
    storms[1].go().wait()
    until = datetime.now()
    recorder.rotate()
    storms[2].go().wait()
    wait_until(lambda: lab.data.exists() and total("perf.data") == 300, "a checkpoint")
    window = ("--since", str(since.time()), "--until", until.isoformat())
    assert total(*window) == total(".", "--pid", storms[1].pid) == 200
    assert total("--since", "10 min ago") == total(".") == 600 and total() == 300
    assert "perf.data is still being written, and is left out" in lab.read("pack", "-o", "run.tar", ".").stderr
    assert len(listed(lab)) == len(listed(lab, "run.tar")) + 1 == 3
    recorder.stop()

    lab.read("unpack", "-o", "plain", *window)
    lines = perf_script(lab.dir / "plain", "-F", "comm,pid")
    assert Counter(tuple(line.split()) for line in lines) == {("storm", str(storms[1].pid)): total(*window)}


def test_the_store_in_a_folder_names_its_samples(lab):
    for side in ("before", "after"):
        (lab.dir / side).mkdir()
        program = build(lab, "program", f"spin_{side}")
        lab.record("--switch-output", "-e", "cpu-clock", "-o", f"{side}/perf.data", "--", program, ROUNDS)
        (lab.home / ".debug").rename(lab.dir / side / ".debug")
        program.unlink()
    assert "spin_before" in lab.read("report", "before").stdout
    compared = lab.read("diff", "before", "after").stdout
    assert "spin_before" in compared and "spin_after" in compared


def test_filters_need_their_fields(lab):
    lab.record("-e", "page-faults", "-c", "1", "--", "true")
    assert "record with --sample-cpu" in lab.read("report", "--cpu", "0", status=1).stderr
    assert "record with --all-cgroups" in lab.read("report", "--cgroup", "/", status=1).stderr


def test_the_cgroup_of_a_real_sample(lab, cgroup):
    script = f"/bin/true; echo $$ > {cgroup}/cgroup.procs; exec ls"
    lab.record("--all-cgroups", "--data-page-size", "-e", "page-faults", "-c", "1", "--", "sh", "-c", script)
    everything, inside = by_comm(lab, "--event", "page-faults"), by_comm(lab, "--cgroup", cgroup)
    assert inside["ls"] == everything["ls"] > 0 and everything["true"] > inside["true"] == 0


def test_a_window_of_perfs_recording(lab):
    script = "/bin/true; date +%s.%N; exec ls"
    args = ("record", "-k", "monotonic", "-e", "page-faults", "-c", "1", "-o", lab.data, "--", "sh", "-c", script)
    middle = lab.run("perf", *args).stdout.split()[0]
    everything, late = by_comm(lab), by_comm(lab, "--since", f"@{middle}")
    assert late["ls"] == everything["ls"] > 0 and everything["true"] > late["true"] == 0


def test_list(lab):
    make_mixture(lab.dir / "mixed")
    made = Timed(opened=86400, run_id=6)
    made.comm(5, "two\nlines")
    made.tick(86400, 5)
    made.lose(3)
    made.write(lab.dir / "lossy")
    Timed(1, opened=86460, run_id=6).write(lab.dir / "quiet")
    assert [re.split(r"\s\s+", line) for line in read(lab, "list", ".").stdout.splitlines()] == [
        ["START", "END", "SAMPLES", "LOST", "TOP PROCESS", "FILE"],
        ["2026-03-01 10:00:00", "2026-03-01 10:00:09", "63", "0", "79% renamed (7)", "mixed"],
        ["2026-03-02 10:00:00", "2026-03-02 10:00:00", "1", "3", r"100% two\nlines (5)", "lossy"],
        ["-", "-", "0", "0", "-", "quiet"],
    ]
    [file] = listed(lab, ".", "--since", "2026-03-01 10:00:02", "--until", "+2s")
    assert (file["start"], file["end"]) == ("2026-03-01T10:00:02.000000000+01:00", "2026-03-01T10:00:03.000000000+01:00")
    assert (file["samples"], file["top_process"]) == (12, {"pid": 8, "comm": "db", "samples": 12})
