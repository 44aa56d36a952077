"""Kills, full disks, stalls and hostile surroundings: the file stays readable and every event is accounted for."""

import json
import os
import random
import re
import signal
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import numpy
import pytest

from harness import SANITIZED, STORM_EVENT, PerfData, check_storm, perf, perf_script, require, scaled, storm_calls

pytestmark = pytest.mark.tracefs

MIB = 1 << 20
LOSS_WARNINGS = r"(?i)lost|warning|overload"
SMALL_BUFFER = f"{2 + os.cpu_count()}M"


def calls_from_the_start(path, pid):
    """Checks that each thread's calls are there without a gap. Returns how many there are."""
    found = storm_calls(path, pid).values()
    assert all(numpy.array_equal(numbers, numpy.arange(len(numbers))) for numbers in found)
    return sum(map(len, found))


def samples_by_perf(path):
    return len(perf_script(path, "-F", "tid", allow=LOSS_WARNINGS))


def check_accounts(lab, recorder, path, made):
    """kept + lost = made, by the file, by perf, by the JSON and by the summary. Returns the JSON."""
    data, stats = PerfData(path), json.loads((lab.dir / "stats.json").read_text())
    kept, lost = len(data.sample_table()), data.lost_samples()
    assert lost > 0 and kept + lost == made
    assert (stats["samples"], stats["lost"]) == (kept, lost)
    assert sum(cpu["lost"] for cpu in stats["cpus"]) == lost
    assert f"({kept} samples)" in recorder.stderr and f" {lost} lost" in recorder.stderr
    if not data.is_pipe:
        assert (data.note.samples, data.note.lost_samples) == (kept, lost)
        assert f"Total Lost Samples: {lost}\n" in perf("report", "--stdio", "-i", path, allow=LOSS_WARNINGS)
    return stats


def stop_process(process):
    process.signal(signal.SIGSTOP)
    tasks = Path(f"/proc/{process.pid}/task")
    process.wait_for(lambda: all("State:\tT" in (t / "status").read_text() for t in tasks.iterdir()), "the stop")


@pytest.mark.parametrize("seed", range(1 if SANITIZED else 4))
def test_kill_9_at_random_moments_leaves_a_readable_file(lab, seed):
    """25 recorders watch one storm, and each is killed at a moment of its own."""
    dice = random.Random(seed)
    storm = lab.hold("storm", "-r", 1000, 2, 10**6)
    modes = [[], ["--no-compress"], ["--switch-output=300ms"], ["-g"]]
    recorders = [lab.start("-p", storm.pid, "-e", STORM_EVENT, "-o", f"{i}.data", *modes[i % 4]) for i in range(25)]
    storm.go()
    for recorder in dice.sample(recorders, len(recorders)):
        time.sleep(dice.uniform(0, 0.12))
        recorder.signal(signal.SIGKILL)
    storm.signal(signal.SIGKILL)

    total = 0
    for recorder in recorders:
        recorder.wait()
        files = recorder.rotated() + [recorder.output] * recorder.output.exists()
        total += calls_from_the_start(files, storm.pid)
        assert samples_by_perf(files[-1]) == PerfData(files[-1]).note.samples
    assert total > 0
    assert not list(lab.dir.glob(".*"))


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_kill_9_leaves_even_the_smallest_file_readable(lab, options):
    recorder = lab.start("-p", lab.hold("storm", 1, 0).pid, "-e", "cs", "--synth=no", *options)
    recorder.signal(signal.SIGKILL)
    recorder.wait()
    assert samples_by_perf(lab.data) == 0


def test_kill_9_in_a_flood_leaves_the_start_of_it(lab):
    storm = lab.hold("storm", 1, 10**10)
    recorder = lab.start("-p", storm.pid, "-e", STORM_EVENT, "--filter", "offset < 300000")
    storm.go()
    recorder.wait_for(lambda: PerfData(lab.data).note.samples, "a checkpoint")
    recorder.signal(signal.SIGKILL)
    recorder.wait()
    assert PerfData(lab.data).note.flags == 0
    assert calls_from_the_start(lab.data, storm.pid) == samples_by_perf(lab.data) > 0


@pytest.mark.parametrize("options", [[], ["--no-compress"]], ids=["compressed", "plain"])
@pytest.mark.parametrize("limit", ["disk", "ulimit"])
def test_running_out_of_room_keeps_what_fitted(lab, limit, options):
    size = 3 * MIB if options else MIB // 2
    record = [lab.fastrec, "-e", STORM_EVENT, "-o", "small/perf.data", *options, lab.workload("storm"), 1, 10**10]
    (lab.dir / "small").mkdir()
    if limit == "disk":
        script = f'mount -t tmpfs -o size={size} none small && "$@"; status=$?; cp small/perf.data .; exit $status'
        recorder = lab.run("unshare", "-m", "sh", "-c", script, "sh", *record, status=255)
    else:
        recorder = lab.run("prlimit", f"--fsize={size}", *record, status=255)
        (lab.dir / "small/perf.data").rename(lab.data)
    assert recorder.stderr.count("No space left" if limit == "disk" else "File too large") == 1
    assert lab.data.stat().st_size > size // 2
    kept = PerfData(lab.data).note.samples
    assert calls_from_the_start(lab.data, None) == samples_by_perf(lab.data) == kept
    assert f"({kept} samples)" in recorder.stderr and "unwritten" in recorder.stderr


@pytest.mark.parametrize("events", [STORM_EVENT, f"{{{STORM_EVENT},cs}}:S"], ids=["counted", "grouped"])
def test_loss_at_the_very_end_is_exact(lab, events):
    """No later write makes the kernel send a LOST record. A group has no counters to read either."""
    storm, bystander = lab.hold("storm", "-p", 2, 20_000), lab.hold("storm", 1, 0)
    targets = f"{storm.pid},{bystander.pid}"
    recorder = lab.start("-p", targets, "-e", events, "-m", 4, "--stats-json", "stats.json")
    stop_process(recorder)
    storm.go().wait()
    recorder.signal(signal.SIGCONT)
    recorder.stop()
    assert check_accounts(lab, recorder, lab.data, 40_000)["shed"] == 0


def test_loss_through_a_tiny_ring_and_stops_is_exact(lab):
    storm = lab.hold("storm", 2, 200_000)
    recorder = lab.start("-p", storm.pid, "-e", STORM_EVENT, "-m", 1, "--stats-json", "stats.json")
    stop_process(recorder)
    storm.go()
    for _ in range(5):
        time.sleep(0.02)
        recorder.signal(signal.SIGCONT)
        time.sleep(0.02)
        recorder.signal(signal.SIGSTOP)
    recorder.signal(signal.SIGCONT)
    assert recorder.wait() == 0
    check_accounts(lab, recorder, lab.data, 400_000)
    assert PerfData(lab.data).steps_back() == 0


def peak_private_bytes(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def test_a_stalled_pipe_sheds_samples_but_keeps_names_and_its_ceiling(lab):
    script = '"$0" 2 300000; cp "$0" late-comer; ./late-comer 1 1000; echo finished >&2; read -r line'
    recorder = lab.start(
        *("-e", STORM_EVENT, "--filter", "fd >= 1000000", "-o", "-", "-m", "2M", "--buffer-size", SMALL_BUFFER),
        *("--stats-json", "stats.json", "--", "sh", "-c", script, lab.workload("storm")),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    recorder.wait_for(lambda: "finished" in recorder.stderr, "the workload, which must not block")
    if not SANITIZED:
        assert peak_private_bytes(recorder.pid) < (8 + 2 * os.cpu_count()) * MIB
    recorder.popen.stdin.write(b"\n")
    recorder.go()
    lab.data.write_bytes(recorder.popen.stdout.read())
    assert recorder.wait() == 0
    stats = check_accounts(lab, recorder, lab.data, 601_000)
    assert stats["shed"] > 0 and "were shed" in recorder.stderr
    if not stats["lost_tracking"]:
        assert set(map(str.strip, perf_script(lab.data, "-F", "comm", allow=LOSS_WARNINGS))) == {"storm", "late-comer"}


@pytest.mark.parametrize("call", ["io_uring_setup", "io_uring_enter"])
def test_without_io_uring_the_same_records_are_written(lab, call):
    record = (lab.fastrec, "-v", "-e", STORM_EVENT, lab.workload("storm"), 2, 20_000)
    recorder = lab.run(lab.workload("refuse_call"), call, *record)
    assert "using plain writes" in recorder.stderr
    check_storm(lab.data, None, 2, 20_000)


def check_in_order(path):
    data = PerfData(path)
    assert data.steps_back() == data.note.late


@pytest.mark.cpus(2)
@pytest.mark.exclusive
def test_a_real_time_hog_holds_up_neither_rotation_nor_exit(lab):
    hogged, *others = sorted(os.sched_getaffinity(0))
    hog = lab.hold("spin", 0)
    recorder = lab.start("-p", hog.pid, "--switch-output")
    with ExitStack() as undo:
        undo.callback(os.sched_setaffinity, 0, {hogged, *others})
        undo.callback(hog.signal, signal.SIGKILL)
        os.sched_setaffinity(0, others)
        os.sched_setaffinity(hog.pid, {hogged})
        os.sched_setscheduler(hog.pid, os.SCHED_FIFO, os.sched_param(50))
        hog.go()
        recorder.wait_for(lambda: PerfData(recorder.rotate()).note.samples, "samples of the hog")
        tasks = Path(f"/proc/{recorder.pid}/task").iterdir()
        (reader,) = (int(task.name) for task in tasks if (task / "comm").read_text() == f"fastrec-cpu{hogged}\n")
        recorder.wait_for(lambda: recorder.rotate() and hogged not in os.sched_getaffinity(reader), "the move")
        recorder.stop()
    for path in recorder.rotated():
        check_in_order(path)


@pytest.mark.cpus(2)
def test_confined_to_one_cpu_it_reads_the_others_from_there(lab):
    cpu = min(os.sched_getaffinity(0))
    storm = lab.hold("storm", "-p", 2, 50_000)
    recorder = lab.start("-p", storm.pid, "-e", STORM_EVENT, wrapper=("taskset", "-c", cpu))
    assert all(os.sched_getaffinity(int(tid)) == {cpu} for tid in our_threads(recorder.pid))
    storm.go()
    assert recorder.wait() == 0
    check_storm(lab.data, storm.pid, 2, 50_000)
    check_in_order(lab.data)


def our_threads(pid):
    return [task.name for task in Path(f"/proc/{pid}/task").iterdir() if "fastrec" in (task / "comm").read_text()]


@pytest.mark.parametrize("direction", [1, -1])
def test_a_time_namespace_does_not_shift_the_cuts(lab, direction):
    require(Path("/proc/self/ns/time").exists(), "time namespaces")
    shift = direction * int(time.monotonic() / 2)
    storms = [lab.hold("storm", 2, 5000) for _ in range(2)]
    script = 'echo $$; exec "$@"'
    wrapper = ("unshare", "--time", f"--monotonic={shift}", "--fork", "sh", "-c", script, "sh")
    targets = ",".join(str(storm.pid) for storm in storms)
    recorder = lab.start("-p", targets, "-e", STORM_EVENT, "--switch-output", wrapper=wrapper)
    storms[0].go().wait()
    os.kill(int(recorder.stdout), signal.SIGUSR2)
    recorder.wait_for(recorder.rotated, "the rotation", scaled(10))
    storms[1].go()
    assert recorder.wait() == 0
    for path, storm in zip(recorder.rotated(), storms, strict=True):
        check_storm(path, storm.pid, 2, 5000)
        assert PerfData(path).steps_back() == 0 and PerfData(path).note.samples == 10_000


@pytest.mark.exclusive
def test_twenty_busy_tasks_on_each_core(lab):
    storm = lab.hold("storm", 2, 20_000)
    spinners = [lab.hold("spin", 0) for _ in range(20 * len(os.sched_getaffinity(0)))]
    unboosted = ("setpriv", "--bounding-set=-sys_nice")
    recorder = lab.start("-p", storm.pid, "-e", STORM_EVENT, "--switch-output=200ms", wrapper=unboosted)
    for spinner in spinners:
        spinner.go()
    storm.go()
    assert recorder.wait() == 0
    for spinner in spinners:
        spinner.close()
    check_storm(recorder.rotated(), storm.pid, 2, 20_000)
    for path in recorder.rotated():
        check_in_order(path)


@pytest.mark.parametrize("planted", ["link", "dangling link", "file", "fifo", "old link", "old file"])
def test_what_another_user_plants_in_a_shared_folder_is_left_alone(lab, planted):
    lab.dir.chmod(0o1777)
    victim = lab.logs / "victim"
    victim.write_text("precious")
    trap = lab.dir / ("perf.data.old" if "old" in planted else "perf.data")
    if "old" in planted:
        lab.data.write_text("ours")
    if "link" in planted:
        trap.symlink_to(lab.logs / "absent" if "dangling" in planted else victim)
    elif planted == "fifo":
        os.mkfifo(trap)
    else:
        trap.write_text("theirs")
    os.chown(trap, 65534, 65534, follow_symlinks=False)
    before = {path: path.lstat() for path in lab.dir.iterdir()}

    recorder = lab.record("true", status=255)
    assert trap.name in recorder.stderr and len(recorder.stderr.splitlines()) == 1
    assert {path: path.lstat()[:7] for path in lab.dir.iterdir()} == {path: old[:7] for path, old in before.items()}
    assert victim.read_text() == "precious" and not (lab.logs / "absent").exists()


def test_a_live_file_that_is_moved_away_still_gets_its_stamp(lab):
    bystander = lab.hold("storm", 1, 0)
    recorder = lab.start("-p", bystander.pid, "--switch-output")
    lab.data.rename(lab.dir / "moved")
    lab.data.write_text("not ours")
    assert recorder.rotate().samefile(lab.dir / "moved")
    recorder.stop()
    assert (lab.dir / "perf.data.old").read_text() == "not ours"


def test_a_live_file_that_is_deleted_is_restored(lab):
    bystander = lab.hold("storm", 1, 0)
    recorder = lab.start("-p", bystander.pid)
    lab.data.unlink()
    bystander.go()
    assert recorder.wait() == 0 and "was deleted" in recorder.stderr and PerfData(lab.data).note.flags & 1
