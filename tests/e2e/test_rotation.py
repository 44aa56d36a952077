"""A rotation is a cut at one time: by request, timer, size or event; and the flight recorder's dumps."""

import os
import re
import signal
import subprocess

import numpy
import pytest

from harness import STORM_EVENT, PerfData, check_storm, perf_script, storm_calls

pytestmark = pytest.mark.tracefs

KIB = 1024
TRIGGER = "syscalls:sys_enter_getpriority"


def record_storm(lab, calls, *options, storm_options=()):
    storm = lab.hold("storm", *storm_options, 2, calls)
    recorder = lab.start("-p", storm.pid, "-e", STORM_EVENT, *options)
    storm.go()
    assert recorder.wait() == 0, repr(recorder)
    return storm, recorder


def check_cuts(files):
    """Files are in order within and apart from each other."""
    times = [PerfData(path).times() for path in files]
    assert all((numpy.diff(part.astype("i8")) >= 0).all() for part in times)
    times = [part for part in times if len(part)]
    assert all(earlier[-1] < later[0] for earlier, later in zip(times, times[1:]))


class Puppet:
    """A process that makes numbered calls, or hits the trigger, when told to."""

    PROGRAM = """
import ctypes, os, sys
lseek, number = ctypes.CDLL(None).lseek, 0
print("ready", flush=True)
for line in sys.stdin:
    for word in line.split():
        if word == "trigger":
            os.getpriority(os.PRIO_PROCESS, 0)
            continue
        for _ in range(int(word)):
            lseek(1000000, number, 0)
            number += 1
    print("done", flush=True)
"""

    def __init__(self, lab):
        self.process = lab.spawn("taskset", "-c", "0", "/usr/bin/python3", "-c", self.PROGRAM, stdin=subprocess.PIPE)
        self.pid = self.process.pid
        self.process.wait_for(lambda: "ready" in self.process.stdout, "the puppet")

    def do(self, *words):
        before = self.process.stdout.count("done")
        self.process.popen.stdin.write(" ".join(map(str, words)).encode() + b"\n")
        self.process.popen.stdin.flush()
        self.process.wait_for(lambda: self.process.stdout.count("done") > before, "the calls")

    def numbers(self, path):
        return list(storm_calls(path, self.pid).get(0, []))


def test_usr2_cuts_exactly_between_calls(lab):
    puppet = Puppet(lab)
    recorder = lab.start("-p", puppet.pid, "-e", STORM_EVENT, "--switch-output=1h")
    for first in (0, 100, 200):
        puppet.do(100)
        assert puppet.numbers(recorder.rotate()) == list(range(first, first + 100))


def test_names_are_unique_and_ordered_however_fast_rotations_come(lab):
    puppet = Puppet(lab)
    recorder = lab.start("-p", puppet.pid, "-e", STORM_EVENT, "--switch-output")
    for _ in range(50):
        recorder.rotate()
    recorder.stop()
    files = recorder.rotated()
    assert all(re.fullmatch(r"perf\.data\.\d{16}", path.name) for path in files)
    assert [PerfData(path).note.sequence for path in files] == list(range(51))
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}


def test_a_size_means_bytes_on_disk(lab):
    storm, recorder = record_storm(lab, 100_000, "--switch-output=100K")
    files = recorder.rotated()
    assert len(files) > 3
    assert all(95 * KIB <= path.stat().st_size <= 115 * KIB for path in files[:-1])
    check_storm(files, storm.pid, 2, 100_000)
    check_cuts(files)


def test_a_raw_size_is_an_upper_bound(lab):
    storm, recorder = record_storm(lab, 50_000, "--switch-raw-size=1M")
    files = recorder.rotated()
    sizes = [sum(len(block) for kind, block in PerfData(path).blocks() if kind < 64) for path in files]
    assert len(files) >= 9 and all(1023 * KIB <= size <= 1024 * KIB for size in sizes[:-1])
    check_storm(files, storm.pid, 2, 50_000)
    check_cuts(files)


def test_a_size_that_the_opening_records_fill_is_explained(lab):
    storm, recorder = record_storm(lab, 2000, "--switch-output=1K")
    assert recorder.stderr.count("rotate at a larger size") == 1
    assert len(recorder.rotated()) < 100
    check_storm(recorder.rotated(), storm.pid, 2, 2000)


def test_the_timer_cuts_on_a_fixed_grid(lab):
    period_ns = 100_000_000
    storm, recorder = record_storm(lab, 2000, "--switch-output=signal,100ms,1G", storm_options=("-r", 2000))
    files = recorder.rotated()
    check_storm(files, storm.pid, 2, 2000)
    notes = [note for note in (PerfData(path).note for path in files) if note.samples]
    assert len(notes) > 2

    # Some phase must put every file within one period. If one does, a phase just after some file's end does.
    def fits(phase):
        return all((note.first_ns - phase) // period_ns == (note.last_ns - phase) // period_ns for note in notes)

    assert any(fits(note.last_ns + 1) for note in notes)


def test_a_trigger_event_cuts_at_its_hit_and_is_not_recorded(lab):
    puppet = Puppet(lab)
    recorder = lab.start("-p", puppet.pid, "-e", STORM_EVENT, "--switch-output-event", TRIGGER)
    puppet.do(10, "trigger", 5)
    recorder.wait_for(recorder.rotated, "the rotation")
    recorder.stop()
    first, last = recorder.rotated()
    assert (puppet.numbers(first), puppet.numbers(last)) == (list(range(10)), list(range(10, 15)))
    assert not any("getpriority" in line for line in PerfData(first).event_names + perf_script(first))


def test_max_size_is_met_closely_and_the_rest_is_counted(lab):
    recorder = lab.record("-e", STORM_EVENT, "--max-size=200K", "--", lab.workload("storm"), 1, 10**9, status=143)
    assert 195 * KIB <= lab.data.stat().st_size <= 230 * KIB
    numbers = storm_calls(lab.data, None)[0]
    assert numpy.array_equal(numbers, numpy.arange(len(numbers)))
    assert f"({PerfData(lab.data).note.samples} samples)" in recorder.stderr and "unwritten" in recorder.stderr


def test_a_dump_holds_the_newest_calls_and_repeats_none(lab):
    puppet = Puppet(lab)
    recorder = lab.start("-p", puppet.pid, "-e", STORM_EVENT, "--overwrite", "--switch-output", "-m", 16)
    puppet.do(5000)
    assert not PerfData(lab.data).samples()
    first = puppet.numbers(recorder.rotate())
    assert 300 < len(first) < 1000 and first == list(range(5000 - len(first), 5000))
    puppet.do(7)
    assert puppet.numbers(recorder.rotate()) == list(range(5000, 5007))
    assert puppet.numbers(recorder.rotate()) == []
    puppet.do(3)
    recorder.stop()
    assert puppet.numbers(recorder.rotated()[-1]) == [5007, 5008, 5009]
    assert all("python3" in line for line in perf_script(recorder.rotated()[0], "-F", "comm"))


def test_a_dump_ends_at_its_trigger(lab):
    puppet = Puppet(lab)
    recorder = lab.start("-p", puppet.pid, "-e", STORM_EVENT, "--overwrite", "--switch-output-event", TRIGGER)
    puppet.do(1000, "trigger", 1000)
    recorder.wait_for(recorder.rotated, "the dump")
    recorder.stop()
    assert [puppet.numbers(path) for path in recorder.rotated()] == [list(range(1000)), list(range(1000, 2000))]


def test_dumps_of_running_rings_hold_only_sound_records(lab):
    storm = lab.hold("storm", "-p", 2, 10**10)
    recorder = lab.start("-p", storm.pid, "-e", STORM_EVENT, "--overwrite", "--switch-output", "-m", "1M")
    storm.go()
    recorder.wait_for(lambda: storm_calls(recorder.rotate(), storm.pid), "calls")
    for _ in range(10):
        recorder.rotate()
    recorder.stop()
    storm.signal(signal.SIGKILL)
    check_cuts(recorder.rotated())
    for path in recorder.rotated():
        assert all((numpy.diff(numbers) == 1).all() for numbers in storm_calls(path, storm.pid).values())


def test_overwriting_and_plain_events_mix_in_time_order(lab):
    events = f"{STORM_EVENT}/overwrite/,syscalls:sys_exit_lseek/no-overwrite/"
    puppet = Puppet(lab)
    recorder = lab.start("-p", puppet.pid, "-e", events, "--switch-output", "-m", "1M")
    puppet.do(9000)
    puppet.do(9000)
    dump = recorder.rotate()
    entries = puppet.numbers(dump)
    assert 5000 < len(entries) < 18_000 and entries[-1] == 17_999
    data = PerfData(dump)
    assert (data.sample_table()["event"] == 1).sum() + data.lost_samples() == 18_000
    assert data.steps_back() == 0
    assert len(perf_script(dump, "-F", "event", allow="(?i)lost|warning|overload")) == data.note.samples


def test_samples_older_than_the_history_are_left_out_and_counted(lab):
    renamer = "import ctypes; c = ctypes.CDLL(None); c.lseek(1000000, 0, 0); [c.prctl(15, b'x') for _ in range(99999)]"
    recorder = lab.record(
        *("-e", STORM_EVENT, "--overwrite", "--buffer-size", f"{2 + os.cpu_count()}M"),
        *("--", "/usr/bin/python3", "-c", renamer + "; c.lseek(1000000, 1, 0)"),
    )
    assert list(storm_calls(lab.data, None)[0]) == [1]
    assert "expired samples" in recorder.stderr
