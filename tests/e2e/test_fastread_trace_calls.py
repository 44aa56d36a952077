"""fastread trace: --summary, --min-duration, and what is selected."""

import json
import re
import select
import signal
import subprocess
from datetime import datetime
from pathlib import Path

import pytest

from made_up import CLOCK_DATA, CONTEXT_USER, CONTEXT_USER_DEFERRED, MadeUp

MS, SECOND = 10**6, 10**9
ARCH = 6
NOON = 1772366400  # 2026-03-01 12:00 UTC
UTC = {"TZ": "UTC"}
READ, WRITE, CLOSE, CLONE = 0, 1, 3, 56
FIELDS = """name: {}
ID: {}
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:long id;\toffset:4;\tsize:8;\tsigned:1;
\tfield:{};\toffset:12;\tsize:{};\tsigned:1;

print fmt: "%ld", REC->id
"""
ENTER, EXIT = "raw_syscalls:sys_enter", "raw_syscalls:sys_exit"


class Calls(MadeUp):
    """Times are in milliseconds from noon, which is second 100. Thread N is called pN."""

    def __init__(self, events=2):
        super().__init__(kind=2, config=100, events=events)
        self.cpu = 0
        self.feature(ARCH, self.string("x86_64"))
        self.feature(CLOCK_DATA, self.pack("IIQQ", 1, 1, NOON * SECOND, 100 * SECOND))
        formats = FIELDS.format("sys_enter", 100, "long args[6]", 48), FIELDS.format("sys_exit", 101, "long ret", 8)
        self.tracepoint_format("raw_syscalls", *formats)
        for pid in (7, 8, 9):
            self.comm(pid, f"p{pid}")

    def stamp(self, pid, time=None, event=0):
        return super().stamp(pid, time, event)[:-8] + self.pack("II", self.cpu, 0)

    def at(self, ms, cpu=0):
        self.now, self.cpu = 100 * SECOND + ms * MS - 1, cpu
        return self

    def enter(self, pid, number):
        self.sample(pid, 0, raw=self.pack("Iq6q", 100, number, *[0] * 6))

    def leave(self, pid, number, result=0, chain=()):
        self.sample(pid, 0, raw=self.pack("Iqq", 101, number, result), event=1, chain=chain)

    def call(self, pid, number, start, end, result=0):
        self.at(start).enter(pid, number)
        self.at(end).leave(pid, number, result)


def summary(lab, *args):
    """Each call's count, errors, untimed, and total and worst time in milliseconds."""
    rows = json.loads(lab.read("trace", "--summary", "--json", *args, env=UTC).stdout)["syscalls"]
    return {r["name"]: (r["calls"], r["errors"], r["untimed"], r["total_ns"] / MS, r["worst_ns"] / MS) for r in rows}


def texts(lab, *args):
    """The lines without their columns and arguments."""
    lines = lab.read("trace", *args, env=UTC).stdout.splitlines()
    return [line.split(None, 4)[-1].replace("0, 0, 0, 0, 0, 0", "") for line in lines]


@pytest.mark.tracefs
@pytest.mark.program("strace")
def test_counts_and_errors_are_those_of_strace(lab):
    lab.run("strace", "-f", "-c", "-U", "name,calls,errors", "-o", "counts", lab.workload("counted_calls"))
    rows = [line.split() for line in (lab.dir / "counts").read_text().splitlines()[2:-2]]
    theirs = {name: (int(calls), sum(map(int, errors))) for name, calls, *errors in rows}
    lab.record("-e", "raw_syscalls:*", "--", lab.workload("counted_calls"))
    ours = summary(lab)
    assert ours.pop("exit_group") == (3, 0, 3, 0, 0)
    # A traced process is interrupted by signals that it would ignore.
    assert ours.pop("wait4")[0] == 2 <= theirs.pop("wait4")[0]
    assert {name: row[:2] for name, row in ours.items()} == theirs
    assert {name for name, row in ours.items() if row[2]} == {"execve"}


@pytest.mark.tracefs
def test_a_call_is_counted_once_whichever_events_saw_it(lab):
    named = ",".join(f"syscalls:sys_*_{name}" for name in ("getppid", "newuname", "dup", "clock_nanosleep"))
    lab.record("-e", f"raw_syscalls:*,{named}", "--", lab.workload("counted_calls"))
    both = lab.data.rename(lab.dir / "both")
    lab.record("-e", f"{ENTER},{named}", "--", lab.workload("counted_calls"))
    only_named = ",".join(f"syscalls:sys_exit_{name}" for name in ("getppid", "newuname", "dup", "clock_nanosleep"))
    for args in ([both], [both, "-e", ENTER], [both, "-e", only_named], [lab.data]):
        rows = summary(lab, *args)
        assert [rows[name][:3] for name in ("getppid", "uname", "dup")] == [(300, 0, 0), (25, 0, 0), (50, 40, 0)]
        calls, _, _, total, worst = rows["clock_nanosleep"]
        assert calls == 3 and 20 <= worst <= total - 40
    slow = texts(lab, both, "-e", ENTER, "--min-duration", "20ms")
    assert sum(text.startswith("clock_nanosleep(") for text in slow) == 3
    assert all(float(re.search(r"<(.*)>$", text)[1]) >= 0.02 for text in slow)


def test_the_table_is_ordered_by_total_time_and_shows_what_is_untimed(lab):
    made = Calls()
    made.at(1).leave(7, CLOSE, -9)
    made.call(7, READ, 2, 5)
    made.call(7, READ, 6, 15, -11)
    made.call(7, WRITE, 20, 30)
    made.call(7, CLONE, 31, 32, 8)
    made.at(33).leave(8, CLONE)
    made.at(40).enter(7, WRITE)
    made.at(9000).enter(8, CLOSE)
    made.write(lab.data)
    lines = lab.read("trace", "--summary", env=UTC).stdout.splitlines()
    assert lines[0] == "# Calls: 7, from 2026-03-01 12:00:00.001 to 12:00:09.000 +00:00"
    assert [" ".join(line.split()) for line in lines if line[0] != "#"] == [
        "0.012000000 0.006000000 0.009000000 2 1 0 read",
        "0.010000000 0.010000000 0.010000000 2 0 1 write",
        "0.001000000 0.001000000 0.001000000 1 0 0 clone",
        "- - - 2 1 2 close",
        "0.023000000 0.005750000 0.010000000 7 2 3 (all)",
    ]
    assert summary(lab, "--min-duration", "9ms") == {"write": (2, 0, 1, 10, 10), "read": (1, 1, 0, 9, 9)}
    assert "# Left out: 2 calls of" in lab.read("trace", "--summary", "--min-duration", "9ms").stdout


def test_a_least_duration_as_people_type_it(lab):
    made = Calls()
    made.call(7, READ, 0, 9)
    made.call(7, WRITE, 10, 20)
    made.at(21).throttle()
    made.write(lab.data)
    for typed in ("10ms", "10 ms", " 10MS ", "0.01s", "0,01 s", "9001us", "9500 µs"):
        assert texts(lab, "--min-duration", typed) == ["write() = 0 <0.010000000>"], typed
    assert len(texts(lab, "--min-duration", "0")) == 2
    assert "10ms or 10s" in lab.read("trace", "--min-duration", "10", status=2).stderr
    for wrong in ("soon", "-1ms", "99999999999h"):
        assert "--min-duration: " in lab.read("trace", "--min-duration", wrong, status=2).stderr
    assert "--summary" in lab.read("trace", "--json", status=2).stderr


@pytest.mark.parametrize("kind", [2, 13], ids=["by the kernel", "shed"])
@pytest.mark.parametrize("exit_comes", ["before", "after"])
def test_a_loss_makes_no_long_call(lab, kind, exit_comes):
    """CPU 0 drops the exit of a read and the entry of the next, which returns on CPU 1."""
    made = Calls()
    made.call(8, WRITE, 0, 2)
    made.at(3).enter(7, READ)
    if exit_comes == "before":
        made.at(500, cpu=1).leave(7, READ, -4, chain=[CONTEXT_USER, 0x1000, CONTEXT_USER_DEFERRED, 5])
        made.at(501, cpu=1).deferred_frames(7, 5, [0x2000])
    made.at(600).add(kind, made.pack("Q", 1) * (kind == 2) + made.pack("Q", 2) + made.stamp(0))
    if exit_comes == "after":
        made.at(700, cpu=1).leave(7, READ, -4)
    made.call(8, WRITE, 800, 803)
    made.write(lab.data)
    assert summary(lab) == {"write": (2, 0, 0, 5, 3), "read": (1, 1, 1, 0, 0)}
    assert summary(lab, "--min-duration", "3ms") == {"write": (1, 0, 0, 3, 3)}
    loss = "LOST 2 records" if kind == 2 else "LOST 2 samples"
    assert texts(lab, "--min-duration", "1ms") == ["write() = 0 <0.002000000>", loss, "write() = 0 <0.003000000>"]
    timed = [text for text in texts(lab) if re.search(r"<[\d.]+>$", text)]
    assert timed == ["write() = 0 <0.002000000>", "write() = 0 <0.003000000>"]


def test_the_exit_that_ends_a_loss_is_stamped_before_its_record(lab):
    made = Calls()
    made.call(7, WRITE, 0, 2)
    made.at(3).enter(7, CLOSE)
    made.at(4).leave(7, CLOSE)
    made.at(5).enter(7, READ)
    made.at(500).leave(7, READ)
    made.add(2, made.pack("QQ", 1, 2) + made.stamp(7))
    made.write(lab.data)
    assert summary(lab) == {"write": (1, 0, 0, 2, 2), "close": (1, 0, 0, 1, 1), "read": (1, 0, 1, 0, 0)}
    assert texts(lab, "--min-duration", "10ms") == ["LOST 2 records"]
    assert texts(lab) == ["write() = 0 <0.002000000>", "close() = 0 <0.001000000>", "read() = 0", "LOST 2 records"]


def test_a_recording_without_calls_says_how_to_get_them(lab):
    made = MadeUp()
    made.sample(7, 1)
    made.write(lab.data)
    for args in (["--summary"], ["--summary", "--json"], ["--min-duration", "1ms"]):
        done = lab.read("trace", *args, status=1)
        assert not done.stdout and "fastrec -e 'raw_syscalls:*'" in done.stderr
    assert summary(lab, Calls().write(lab.data)) == {}

    made = Calls(events=1)
    made.at(0).enter(7, READ)
    made.at(50).enter(7, READ)
    assert summary(lab, made.write(lab.data)) == {"read": (2, 0, 2, 0, 0)}
    assert "both the entry and the exit" in lab.read("trace", "--min-duration", "1ms", status=1).stderr


@pytest.mark.tracefs
def test_sampled_calls_are_not_paired(lab):
    lab.record("-e", f"{ENTER}/period=7/,{EXIT}/period=11/", "--", lab.workload("counted_calls"))
    done = lab.read("trace", "--summary", "--json")
    total = json.loads(done.stdout)
    assert total["calls"] == total["untimed"] > 0 and "only a sample" in done.stderr


@pytest.mark.tracefs
@pytest.mark.parametrize("view", ["--summary", "--min-duration=50ms"])
def test_a_live_pipe_up_to_ctrl_c(lab, view):
    workload = lab.hold("calls")
    recorder = lab.spawn(lab.fastrec, "-e", "raw_syscalls:*", "-p", workload.pid, "-o", "-", stdout=subprocess.PIPE)
    recorder.wait_for(lambda: select.select([recorder.popen.stdout], [], [], 0)[0], "the header")
    tracer = lab.spawn(lab.fastread, "trace", view, "-i", "-", stdin=recorder.popen.stdout)
    tracer.wait_for(lambda: not select.select([recorder.popen.stdout], [], [], 0)[0], "the header to be read")
    workload.popen.stdin.write(b"x")
    workload.popen.stdin.flush()
    workload.wait_for(lambda: workload.stdout.count("ready") == 2, "getppid")
    if view != "--summary":
        tracer.wait_for(lambda: re.search(r"read\(0, .*\) \.\.\. <since", tracer.stdout), "the blocked call")
    tracer.signal(signal.SIGINT)
    recorder.signal(signal.SIGINT)
    assert tracer.wait() == 0 and not tracer.stderr
    assert view != "--summary" or re.search(r" 1 +0 +0  getppid\n", tracer.stdout)


def test_a_window_takes_the_calls_that_return_in_it(lab):
    made = Calls()
    made.call(7, CLOSE, 100, 200)
    made.at(300).enter(9, READ)
    made.at(400).lose(3)
    made.at(450).enter(9, READ)
    made.call(7, READ, 500, 1500)
    made.call(7, WRITE, 1800, 2500)
    made.call(7, CLOSE, 2600, 2700)
    made.at(2800).lose(4)
    made.write(lab.data)
    window = ("--since", "2026-03-01 12:00:01", "--until", "2026-03-01 12:00:02")
    noon = "2026-03-01T12:00:0{}+00:00".format
    assert texts(lab, *window) == [
        "read() = 0 <1.000000000>",
        f"read() ... <since {noon('0.450000000')}>",
        f"write() ... <since {noon('1.800000000')}>",
    ]
    assert texts(lab, *window, "--min-duration", "1.2s") == [f"read() ... <since {noon('0.450000000')}>"]
    assert summary(lab, *window) == {"read": (1, 0, 0, 1000, 1000), "write": (1, 0, 1, 0, 0)}
    assert "LOST 4 records" in texts(lab, "--since", "2026-03-01 12:00:02", "--pid", 8)

    def first_column(*args, zone="UTC"):
        return lab.read("trace", *args, env={"TZ": zone}).stdout.split()[0]

    assert first_column() == "100.200000000" and first_column(*window) == noon("1.500000000")
    assert first_column("--since", noon("1.500000000"), zone="XYZ-2") == "2026-03-01T14:00:01.500000000+02:00"
    assert first_column("--time", " Date") == noon("0.200000000")
    assert first_column("--time", "seconds", *window) == "101.500000000"
    assert "--since" in lab.read("trace", "--time", "10:12,10:13", status=2).stderr


@pytest.mark.tracefs
def test_a_slow_call_from_before_the_files_of_the_window_is_not_dropped_silently(lab):
    workload = lab.hold("calls")
    recorder = lab.start("--switch-output", "-e", "raw_syscalls:*", "-p", workload.pid)
    workload.popen.stdin.write(b"x")
    workload.popen.stdin.flush()
    workload.wait_for(lambda: workload.stdout.count("ready") == 2, "getppid")
    workload.wait_for(lambda: Path(f"/proc/{workload.pid}/stat").read_text().split()[2] == "S", "the next read")
    recorder.rotate()
    since = datetime.now().isoformat()
    workload.go().wait()
    recorder.wait()
    assert "1 call of unknown duration" in lab.read("trace", "--min-duration", "1us", "--since", since).stderr


def test_a_call_is_selected_by_its_exit_and_by_either_event(lab):
    made = Calls()
    made.at(0, cpu=0).enter(7, READ)
    made.at(1, cpu=1).enter(8, WRITE)
    made.at(5, cpu=1).leave(7, READ)
    made.at(8, cpu=0).leave(8, WRITE)
    made.write(lab.data)
    read, write = "read() = 0 <0.005000000>", "write() = 0 <0.007000000>"
    for args in (["--cpu", 1], ["--pid", 7], ["--tid", 7], ["--comm", "p7"]):
        assert texts(lab, *args) == [read] and summary(lab, *args) == {"read": (1, 0, 0, 5, 5)}, args
    for event in (ENTER, EXIT):
        assert texts(lab, "--event", event) == [read, write]


def test_other_samples_are_selected_too(lab):
    made = MadeUp(events=2)
    made.feature(CLOCK_DATA, made.pack("IIQQ", 1, 1, NOON * SECOND, 100 * SECOND))
    for place, (pid, event) in enumerate([(7, 0), (7, 1), (8, 0), (7, 0)]):
        made.sample(pid, 0x10 + place, event=event, time=(100 + place) * SECOND)
    made.write(lab.data)

    def places(*args):
        return [int(re.search(r"0x1(\d)", text)[1]) for text in texts(lab, *args)]

    assert places("--pid", 7) == [0, 1, 3] and places("--event", "task-clock") == [1]
    assert places("--since", "2026-03-01T12:00:01Z", "--until", "2026-03-01T12:00:03Z") == [1, 2]
