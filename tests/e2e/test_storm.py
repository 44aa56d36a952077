"""Floods of numbered events: each is in the output exactly once, and time never goes backwards."""

import json
import os
import re
import signal
import subprocess
import time

import pytest

from harness import SANITIZED, STORM_EVENT, PerfData, check_storm, perf_report, perf_script

pytestmark = pytest.mark.tracefs

# Under a sanitizer the recorder is too slow to promise that nothing is lost in the full flood.
CALLS = 100_000 if SANITIZED else 2_500_000


def stats(lab):
    return json.loads((lab.dir / "stats.json").read_text())


@pytest.mark.exclusive
def test_the_storm_with_default_options(lab):
    storm = lab.hold("storm", 2, CALLS)
    recorder = lab.start("-a", "-e", STORM_EVENT)
    storm.go().wait()
    recorder.stop()
    check_storm(lab.data, storm.pid, 2, CALLS)
    data = PerfData(lab.data)
    assert data.is_compressed and data.steps_back() == 0
    assert "0 lost, 0 late" in recorder.stderr


@pytest.mark.exclusive
def test_a_level_too_slow_for_the_storm_gives_way_and_says_so(lab):
    storm = lab.hold("storm", 1, 1_000_000)
    recorder = lab.start("-p", storm.pid, "-e", STORM_EVENT, "-z19", "-m", "128M")  # room for all, on any machine
    storm.go().wait()
    assert recorder.wait() == 0
    check_storm(lab.data, storm.pid, 1, 1_000_000)
    assert re.search(r"warning: \d+ batches were compressed less than asked, to keep up; lower -z", recorder.stderr)


@pytest.mark.exclusive
def test_rotating_every_20_ms_among_1000_processes_loses_nothing(lab):
    # They share their files: a guest's 9p hangs when a thousand killed processes each close their own.
    script = "printf crowd >/proc/$$/comm; exec 3<&0; for i in $(seq 1000); do read -r _ <&3 & done; echo ready; wait"
    crowd = lab.spawn("sh", "-c", script, stdin=subprocess.PIPE)
    crowd.wait_for(lambda: "ready" in crowd.stdout, "the crowd")
    storm = lab.hold("storm", 2, CALLS // 2)
    recorder = lab.start("-a", "-e", STORM_EVENT, "--switch-output", "--stats-json", "stats.json")
    storm.go()
    requests = 0
    while storm.status is None or requests < 5:
        recorder.signal(signal.SIGUSR2)
        requests += 1
        time.sleep(0.02)
    recorder.stop()

    files = recorder.rotated()
    assert 2 < len(files) <= requests + 1 and not lab.data.exists()
    assert (stats(lab)["lost"], stats(lab)["lost_tracking"], stats(lab)["late"]) == (0, 0, 0)
    check_storm(files, storm.pid, 2, CALLS // 2)
    notes = [PerfData(path).note for path in files]
    assert [note.sequence for note in notes] == list(range(len(files)))
    spans = [(note.first_ns, note.last_ns) for note in notes if note.samples]
    assert all(earlier[1] < later[0] for earlier, later in zip(spans, spans[1:]))
    assert sum(record.comm == "crowd" for record in PerfData(files[-1]).records("COMM")) >= 1000


@pytest.mark.parametrize(
    "options",
    [["--no-compress"], ["-z9"], ["--affinity=sys"], ["--affinity=node"], ["-k", "raw"], ["-r", "1"], ["-g"]],
    ids=" ".join,
)
def test_every_mode_gives_the_same_records(lab, options):
    storm = lab.hold("storm", 2, 20_000)
    recorder = lab.start("-p", storm.pid, "-e", STORM_EVENT, *options)
    storm.go()
    assert recorder.wait() == 0
    check_storm(lab.data, storm.pid, 2, 20_000)
    data = PerfData(lab.data)
    assert data.is_compressed == (options != ["--no-compress"])
    assert data.steps_back() == data.note.late
    assert "Samples: 40K" in perf_report(lab.data, "-g", "none", allow="out of order" if data.note.late else None)


def test_interrupts_between_stamping_and_writing_are_repaired(lab):
    storm = lab.hold("storm", 2, 100_000)
    recorder = lab.start("-p", storm.pid, "-e", STORM_EVENT, "-e", "cpu-clock/freq=20000/")
    storm.go()
    assert recorder.wait() == 0
    check_storm(lab.data, storm.pid, 2, 100_000)
    assert PerfData(lab.data).steps_back() == 0


@pytest.mark.parametrize("options", [[], ["-z"]], ids=["plain", "compressed"])
def test_a_pipe_is_read_by_perf(lab, options):
    recorder = lab.record("-e", STORM_EVENT, "-o", "-", *options, "--", lab.workload("storm"), 2, 20_000)
    data = PerfData(recorder.stdout_path)
    assert data.is_pipe and data.is_compressed == bool(options)
    check_storm(recorder.stdout_path, None, 2, 20_000)
    assert len(perf_script(recorder.stdout_path, "-F", "comm,event")) == 40_000


def test_a_lone_event_reaches_perf_script_while_recording(lab):
    storm = lab.hold("storm", 1, 1)
    bystander = lab.hold("storm", 1, 0)
    recorder = lab.start("-p", f"{storm.pid},{bystander.pid}", "-e", STORM_EVENT, "-o", "-", stdout=subprocess.PIPE)
    script = lab.spawn("stdbuf", "-oL", "perf", "script", "-i", "-", stdin=recorder.popen.stdout)
    storm.go()
    script.wait_for(lambda: "sys_enter_lseek" in script.stdout, "the event")
    assert recorder.status is None


def test_idle_cpus_do_not_hold_the_merge(lab):
    storm = lab.hold("storm", 1, 1000)
    os.sched_setaffinity(storm.pid, {min(os.sched_getaffinity(0))})
    bystander = lab.hold("storm", 1, 0)
    recorder = lab.start("-p", f"{storm.pid},{bystander.pid}", "-e", STORM_EVENT)
    storm.go().wait()
    recorder.wait_for(lambda: PerfData(lab.data).note.samples == 1000, "a checkpoint with every call")
