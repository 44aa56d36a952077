"""What surrounds an always-on recording: limits on the disk, hooks, statistics and the status line."""

import ctypes
import json
import os
import pty
import re
import select
import signal
import stat
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import ROOT, PerfData, require, wait_until

FEATURE_CMDLINE = 11
IDLE = ("sleep", 600)
PLAIN_FLOOD = ("-e", "cpu-clock", "-F", 2000, "--call-graph", "dwarf", "--no-unwind", "--no-compress")
# A hook that says that it runs, and goes on until the test lets it end.
HELD = 'touch "held-$FASTREC_SEQUENCE"; until [ -e release ]; do sleep 0.02; done'


@pytest.fixture(autouse=True)
def may_record(lab):
    lab.require_user_recording()


def sequences(recorder):
    return [PerfData(path).note.sequence for path in recorder.rotated()]


def rotate(recorder):
    """Returns once the recorder has dealt with the file, whatever has become of it by then."""
    count = recorder.stderr.count("Dump")
    recorder.signal(signal.SIGUSR2)
    recorder.wait_for(lambda: recorder.stderr.count("Dump") > count, "a rotation")
    return recorder.output.parent / re.findall(r"Dump (.*) \]", recorder.stderr)[count]


def test_max_files_deletes_only_this_runs_own(lab):
    earlier = lab.dir / "perf.data.2001010100000000"
    earlier.write_text("from another run")
    recorder = lab.start("--switch-output", "--switch-max-files=2", *IDLE)
    replaced = rotate(recorder)
    (lab.dir / "other").write_text("not the recorder's")
    (lab.dir / "other").rename(replaced)
    for _ in range(3):
        rotate(recorder)
    recorder.stop(signal.SIGTERM)
    assert (earlier.read_text(), replaced.read_text()) == ("from another run", "not the recorder's")
    assert [PerfData(path).note.sequence for path in recorder.rotated()[2:]] == [3, 4]


def disk_use(folder):
    """The live file is measured last and every inode once, so a rotation meanwhile cannot inflate the sum much."""
    sizes = {}
    for path in sorted(folder.glob("perf.data*"), reverse=True):
        try:
            status = path.stat()
            sizes[status.st_ino] = status.st_size
        except FileNotFoundError:
            pass
    return sum(sizes.values())


def test_max_bytes_caps_the_disk_with_the_live_file(lab):
    """Without a store, whose part of the cap depends on which binaries happen to get a sample."""
    cap = 8 << 20
    recorder = lab.start(*PLAIN_FLOOD, "-N", "--switch-max-bytes=8MB", lab.workload("spin"), 0)
    seen = []
    recorder.wait_for(lambda: seen.append(disk_use(lab.dir)) or recorder.stderr.count("Dump") >= 14, "many files")
    recorder.stop(signal.SIGTERM)
    assert cap // 2 < max(seen) <= cap and disk_use(lab.dir) <= cap
    kept = sequences(recorder)
    assert kept == list(range(kept[0], recorder.stderr.count("Dump"))) and kept[0] > 0


def test_max_bytes_keeps_no_room_after_the_last_file(lab):
    recorder = lab.start("--switch-max-bytes=128K", "-N", *IDLE)  # a binary would take room too
    recorder.wait_for(lambda: recorder.rotate() and sequences(recorder)[0] > 0, "the first deletion")
    for _ in range(2):
        recorder.rotate()
    dumps = sequences(recorder)[-1] + 1
    recorder.wait_for(lambda: recorder.stderr.count("Dump") == dumps, "the deletions")
    before = sequences(recorder)
    recorder.stop(signal.SIGTERM)
    assert sequences(recorder) == before + [dumps]


@contextmanager
def main_thread_stopped(process):
    """Unlike STOP, ptrace stops one thread."""
    seize, interrupt, detach = 0x4206, 0x4207, 17
    ptrace = ctypes.CDLL(None).ptrace
    ptrace.argtypes = [ctypes.c_long] * 4
    require(ptrace(seize, process.pid, 0, 0) == 0, "ptrace")
    assert ptrace(interrupt, process.pid, 0, 0) == 0
    os.waitpid(process.pid, 0)
    try:
        yield
    finally:
        assert ptrace(detach, process.pid, 0, 0) == 0


def test_max_bytes_holds_while_the_recorder_is_kept_from_deleting(lab):
    cap = 1 << 20
    script = f"echo up; read line; {lab.workload('spin')} 600; echo spun; exec sleep 600"
    recorder = lab.start(*PLAIN_FLOOD, f"--switch-max-bytes={cap}B", "sh", "-c", script, stdin=subprocess.PIPE)
    recorder.wait_for(lambda: "up" in recorder.stdout, "the command")
    with main_thread_stopped(recorder):
        recorder.go()
        wait_until(lambda: "spun" in recorder.stdout and recorder.rotated(), "samples for many times the cap")
        assert disk_use(lab.dir) <= cap
    recorder.stop(signal.SIGTERM)
    assert disk_use(lab.dir) <= cap and sequences(recorder)[0] > 0


def test_a_flight_recorder_dumps_on_usr2_and_otherwise_keeps_the_plain_name(lab):
    lab.record("--overwrite", lab.workload("spin"), 20)
    assert PerfData(lab.data).samples()
    script = f"{lab.workload('spin')} 20; echo up; exec sleep 600"
    recorder = lab.start("--overwrite", "-o", "flight", "sh", "-c", script)
    recorder.wait_for(lambda: "up" in recorder.stdout, "the samples")
    assert PerfData(recorder.rotate()).samples()
    recorder.stop(signal.SIGTERM)


def test_hooks_get_paths_and_counts_in_their_environment(lab):
    name = "a $(touch pasted) 'b\""
    hook = 'env -0 > "$FASTREC_HOOK$FASTREC_SEQUENCE.env"'
    hooks = ("--on-start", hook, "--on-file", hook, "--on-end", f"test -s file1.env && {hook}")
    recorder = lab.start("--switch-output", "-o", name, *hooks, lab.workload("spin"), 0, env={"FASTREC_FILE": "stale"})
    recorder.wait_for((lab.dir / "start.env").exists, "the start hook")
    recorder.rotate()
    recorder.stop(signal.SIGTERM)

    def told(hook):
        entries = (lab.dir / f"{hook}.env").read_text().split("\0")
        return dict(entry[8:].split("=", 1) for entry in entries if entry.startswith("FASTREC_"))

    assert (told("start")["PID"], told("start")["OUTPUT"]) == (str(recorder.pid), name)
    samples = 0
    for number, path in enumerate(recorder.rotated()):
        file, count = told(f"file{number}"), len(PerfData(path).samples())
        assert (file["FILE"], int(file["SAMPLES"]), int(file["BYTES"])) == (path.name, count, path.stat().st_size)
        samples += count
    end = told("end")
    assert (end["FILES"], end["STATUS"], int(end["SAMPLES"]), end["FILE"]) == ("2", "143", samples, path.name)
    assert not (lab.dir / "pasted").exists()


def test_hooks_that_fail_or_crash_are_only_reported(lab):
    hooks = ("--on-start", "exit 3", "--on-file", "kill -9 $$", "--on-end", "no-such-hook")
    result = lab.record(*hooks, "--stats-json", "stats.json", lab.workload("spin"), 10)
    assert "--on-start hook failed with status 3" in result.stderr
    assert "--on-file hook for perf.data was killed by signal 9" in result.stderr
    assert "--on-end hook failed with status 127" in result.stderr
    assert json.loads((lab.dir / "stats.json").read_text())["hook_failures"] == 2


def is_gone(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def test_a_hanging_hook_is_killed_at_the_timeout(lab):
    recorder = lab.start("--on-start", "exec sleep 600", "--hook-timeout=0.1s", "--switch-output", *IDLE)
    recorder.wait_for(lambda: "--on-start hook timed out" in recorder.stderr, "the timeout")
    recorder.rotate()
    recorder.stop(signal.SIGTERM)


def test_a_second_signal_kills_hooks_with_their_children(lab):
    recorder = lab.start("--on-file", "sleep 600 & echo $!; wait", "--hook-timeout=1h", *IDLE)
    recorder.signal(signal.SIGTERM)
    child = int(recorder.wait_for(lambda: recorder.stdout, "the hook"))
    wait_until(lambda: recorder.signal(signal.SIGTERM) or recorder.returncode, "the recorder to give up")
    wait_until(lambda: is_gone(child), "the end of the hook's child")


def test_the_last_hook_is_waited_for_and_the_user_is_told(lab):
    recorder = lab.start("--on-file", f"{HELD}; touch uploaded", "true")
    try:
        recorder.wait_for(lambda: "waiting for 1 hook" in recorder.stderr, "the message")
    finally:
        (lab.dir / "release").touch()
    assert recorder.wait() == 0 and (lab.dir / "uploaded").exists()


@pytest.mark.parametrize(
    "flags",
    [
        ("--on-file", ": s3cret"),
        ("--on-start=: s3cret", "--on-end : s3cret"),
        ("--on-f", ": s3cret", "--on-e=exit 1 # s3cret"),
        ("--on-file", ": s3cret 1", "--on-end=: s3cret 2", "--on-file=: s3cret 3", "--on-file", ":"),
        ("--stats-json", "--on-file", "--on-file", ": s3cret"),
    ],
)
def test_a_hooks_text_is_in_no_file_and_no_message(lab, flags):
    result = lab.record("-v", "--no-compress", "--stats-json", "stats.json", *flags, "true", "--on-file", "an argument")
    assert "s3cret" not in result.stderr
    assert [path.name for path in lab.dir.iterdir() if b"s3cret" in path.read_bytes()] == []
    stored = PerfData(lab.data).features[FEATURE_CMDLINE]
    assert b"(left out)" in stored and b"--no-compress" in stored and b"an argument" in stored


@pytest.mark.parametrize("flags", [("-on-file=: s3cret",), ("-F", "--on-file=: s3cret"), ("-on-end=" + "s3c" * 999,)])
def test_a_mistyped_hook_is_not_quoted(lab, flags):
    message = lab.record(*flags, "true", status=129).stderr
    assert "(left out)" in message and "s3c" not in message


def test_the_cap_hooks_and_messages_follow_a_renamed_folder(lab):
    (lab.dir / "before").mkdir()
    hook = f'{HELD}; echo "$FASTREC_SEQUENCE $FASTREC_FILE $FASTREC_OUTPUT"'
    flags = ("--switch-output", "--switch-max-files=1", "--stats-json", "before/stats.json", "-o", "before/data")
    recorder = lab.start(*flags, "--on-file", hook, "--on-end", 'echo "end $FASTREC_FILE"', *IDLE)
    after = lab.dir / "after"
    try:
        waiting = [rotate(recorder) for _ in range(5)][-1]
        recorder.wait_for(lambda: len(list(lab.dir.glob("held-*"))) == 4, "four hooks")
        (lab.dir / "before").rename(after)
        (lab.dir / "before").mkdir()
        assert rotate(recorder).exists()
    finally:
        (lab.dir / "release").touch()
    recorder.stop(signal.SIGTERM)
    (last,) = after.glob("data*")
    assert f"4 {after / waiting.name} {after / 'data'}\n" in recorder.stdout and f"end {last}\n" in recorder.stdout
    assert json.loads((after / "stats.json").read_text())["last_file"] == str(last)
    assert f"{after}/data.<timestamp>" in recorder.stderr and not list((lab.dir / "before").iterdir())


def test_a_deleted_live_file_is_restored_and_the_run_goes_on(lab):
    recorder = lab.start("--switch-output", lab.workload("spin"), 0)
    samples = recorder.wait_for(lambda: PerfData(lab.data).note.samples, "a checkpoint")
    lab.data.unlink()
    restored = PerfData(recorder.rotate())
    assert len(restored.samples()) == restored.note.samples >= samples
    assert sequences(recorder.stop(signal.SIGTERM)) == [0, 1] and "restored" in recorder.stderr


def test_the_hook_of_a_file_that_lost_its_name_gets_that_file_and_no_other(lab):
    script = "mv perf.data moved; echo another > perf.data"
    lab.record("--on-file", 'test "$FASTREC_FILE" -ef moved && touch same', "sh", "-c", script)
    assert (lab.dir / "same").exists() and lab.data.read_text() == "another\n"


def test_files_wait_for_their_hooks_and_few_hooks_run_at_once(lab):
    recorder = lab.start("--switch-output", "--switch-max-files=1", "--on-file", HELD, *IDLE)
    try:
        for _ in range(6):
            rotate(recorder)
        recorder.wait_for(lambda: len(list(lab.dir.glob("held-*"))) == 4, "four hooks")
        assert sequences(recorder) == list(range(6)) and not (lab.dir / "held-4").exists()
    finally:
        (lab.dir / "release").touch()
    recorder.wait_for(lambda: len(recorder.rotated()) == 1, "the deletions")
    recorder.stop(signal.SIGTERM)
    assert sequences(recorder) == [6] and len(list(lab.dir.glob("held-*"))) == 7


def test_statistics_agree_with_the_files_the_summary_and_the_guide(lab):
    path = lab.dir / "stats.json"
    recorder = lab.start("--switch-output", "--stats-json", path, "--sample-cpu", lab.workload("spin"), 0)
    recorder.wait_for(path.exists, "the first figures")
    first = rotate(recorder)
    running = json.loads(path.read_text())
    assert (running["state"], running["last_file"]) == ("recording", first.name)
    recorder.wait_for(lambda: PerfData(rotate(recorder)).samples(), "a file with samples")
    recorder.stop(signal.SIGTERM)

    stats, files = json.loads(path.read_text()), recorder.rotated()
    cpus = [sample.cpu for file in files for sample in PerfData(file).samples()]
    assert (stats["state"], stats["files"], stats["samples"]) == ("finished", len(files), len(cpus))
    assert stats["bytes"] == sum(file.stat().st_size for file in files)
    assert stats["raw_bytes"] >= stats["bytes"] and stats["ratio"] >= 1
    assert all(row["samples"] == cpus.count(row["cpu"]) for row in stats["cpus"]) and stats["cpus"]
    assert f"({len(cpus)} samples)" in recorder.stderr
    assert f"{len(files)} files, {stats['bytes']} bytes" in recorder.stderr
    assert set(lab.dir.iterdir()) == {path, *files} and stat.S_IMODE(path.stat().st_mode) == 0o600
    guide = (ROOT / "docs/always-on.md").read_text()
    assert [key for key in (*stats, *stats["cpus"][0]) if f"`{key}`" not in guide] == []


def test_statistics_never_follow_a_link(lab):
    path, other = lab.dir / "stats.json", lab.dir / "other"
    other.write_text("precious")
    path.symlink_to(other)
    assert "symbolic link" in lab.record("--stats-json", path, "true", status=255).stderr
    path.unlink()
    path.touch()
    path.chmod(0o644)
    lab.record("--stats-json", path, "ln", "-sf", other, path)
    assert other.read_text() == "precious" and stat.S_IMODE(path.lstat().st_mode) == 0o644


def test_statistics_tell_of_a_failure(lab):
    lab.record("-o", "/dev/full", "--stats-json", "stats.json", lab.workload("spin"), 0, status=255)
    stats = json.loads((lab.dir / "stats.json").read_text())
    assert stats["state"] == "failed" and "No space left" in stats["error"]


def test_final_statistics_that_cannot_be_written_fail_the_run(lab):
    (lab.dir / "gone").mkdir()
    assert "statistics" in lab.record("--stats-json", "gone/stats.json", "rm", "-r", "gone", status=255).stderr
    assert PerfData(lab.data).note.flags & 1


def test_quiet_and_verbose(lab):
    assert lab.record("-q", "-m", 3, "--switch-output", "true").stderr == ""
    assert len(lab.record("true").stderr.splitlines()) < len(lab.record("-v", "true").stderr.splitlines())


def test_a_terminal_gets_a_status_line_that_is_erased_at_the_end(lab):
    ours, theirs = pty.openpty()
    screen = bytearray()

    def shows(pattern):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 4096))
        return re.search(pattern, screen)

    recorder = lab.start(lab.workload("spin"), 0, stderr=theirs, env={"TERM": "xterm"})
    status_line = rb"0:00:\d\d  [1-9]\d* events/s  [\d.]+ \w+  ratio [\d.]+  0 lost  perf.data\r"
    recorder.wait_for(lambda: shows(status_line), "the status line")
    recorder.stop(signal.SIGTERM)
    wait_until(lambda: shows(rb"\x1b\[K\r?\[ fastrec: Captured"), "the summary on a clean line")
    lab.record("-o", "-", "true", stdout=theirs, status=255)
    os.close(ours)
    os.close(theirs)


def test_a_service_manager_is_told_of_start_and_stop(lab):
    recorder = lab.start(*IDLE, wait=False)
    wait_until(lambda: select.select([recorder.notifications], [], [], 0)[0], "a notification")
    assert recorder.notifications.recv(100) == b"READY=1" and lab.data.exists()
    recorder.stop(signal.SIGTERM)
    assert recorder.notifications.recv(100) == b"STOPPING=1"
