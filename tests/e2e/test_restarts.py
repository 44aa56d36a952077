"""Runs that meet on one output: one after another's kill, two at once, and limits that cover them all."""

import os
import shutil
import signal
from datetime import datetime, timedelta

import pytest
from harness import PerfData, perf, wait_until

TELL = 'echo "$FASTREC_FILE $FASTREC_RECOVERED $FASTREC_SEQUENCE $FASTREC_SAMPLES $FASTREC_BYTES"'
HELD = 'echo held; until [ -e release ] || [ ! -e "$PWD" ]; do sleep 0.02; done'


@pytest.fixture(autouse=True)
def may_record(lab):
    lab.require_user_recording()


@pytest.fixture
def idle(lab):
    return ("-p", lab.hold("spin", 1).pid)


def kill(recorder):
    recorder.signal(signal.SIGKILL)
    recorder.wait()
    return recorder


def stamped(lab):
    return sorted(lab.dir.glob("perf.data.[0-9]*"))


def hidden(lab):
    return sorted(path.name for path in lab.dir.glob(".*"))


def told(path, recovered):
    note = PerfData(path).note
    return f"{path.name} {recovered} {note.sequence} {note.samples} {path.stat().st_size}"


def control_flag(lab):
    os.mkfifo(lab.logs / "ctl")
    return f"--control=fifo:{lab.logs / 'ctl'}"


def test_a_killed_runs_file_is_stamped_in_order_and_handed_to_the_hook(lab, idle):
    first = lab.start("-p", lab.hold("spin", 0).go().pid, "--switch-output")
    first.rotate()
    first.wait_for(lambda: lab.data.exists() and PerfData(lab.data).note.samples, "a checkpoint")
    kill(first)
    incident = lab.data.read_bytes()
    second = lab.start(*idle, "--switch-output", "--on-file", TELL).stop()
    _, kept, last = stamped(lab)
    assert kept.read_bytes() == incident and kept.name in second.stderr
    assert sorted(second.stdout.splitlines()) == [told(kept, 1), told(last, 0)]
    for _ in range(2):
        kill(lab.start(*idle, "--switch-output"))
    assert kept.read_bytes() == incident and len(stamped(lab)) == 4
    assert not hidden(lab) and not (lab.dir / "perf.data.old").exists()


@pytest.mark.parametrize("flag", ["--switch-output=1h", "--switch-max-bytes=1G", "--timestamp-filename", "--control"])
def test_one_off_runs_keep_a_rotating_runs_leftover_for_the_next_ones_hook(lab, idle, flag):
    kill(lab.start(*idle, control_flag(lab) if flag == "--control" else flag, "--on-file", TELL))
    incident = lab.data.read_bytes()
    for _ in range(2):
        assert lab.record("--on-file", "echo $FASTREC_FILE", "true").stdout == "perf.data\n"
    (kept,) = stamped(lab)
    assert kept.read_bytes() == incident
    assert told(kept, 1) in lab.record("--switch-output", "--on-file", TELL, "true").stdout and not hidden(lab)


def test_a_run_that_rotates_only_on_request_stamps_a_leftover(lab, idle):
    kill(lab.start(*idle))
    incident = lab.data.read_bytes()
    lab.record(control_flag(lab), "true")
    assert [path.read_bytes() for path in stamped(lab)] == [incident]


def test_a_file_that_was_finished_but_not_yet_renamed_is_stamped(lab):
    lab.record("--switch-output", "true")
    stamped(lab)[0].rename(lab.data)
    finished = lab.data.read_bytes()
    lab.record("true")
    assert [path.read_bytes() for path in stamped(lab)] == [finished]


@pytest.mark.parametrize("earlier", ["finished", "killed", "perf", "text"])
def test_what_no_rotating_run_left_becomes_old_as_with_perf(lab, idle, earlier):
    if earlier == "finished":
        lab.record("true")
    elif earlier == "killed":
        kill(lab.start(*idle))
    elif earlier == "perf":
        perf("record", "-q", "-N", "--no-bpf-event", "-o", lab.data, "true")
    else:
        lab.data.write_text("notes")
    content = lab.data.read_bytes()
    rotating = earlier != "killed"
    lab.record(*["--switch-output"] * rotating, "true")
    assert (lab.dir / "perf.data.old").read_bytes() == content and len(stamped(lab)) == rotating


@pytest.mark.parametrize("ending", ["kill", "second signal"])
def test_hooks_that_were_cut_short_or_never_ran_are_run_by_the_next_run_once(lab, idle, ending):
    first = lab.start(*idle, "--switch-output", "--on-file", HELD)
    try:
        for _ in range(6):
            first.rotate()
        first.wait_for(lambda: first.stdout.count("held") == 4, "four hooks")
        if ending == "kill":
            kill(first)
        else:
            wait_until(lambda: first.signal(signal.SIGTERM) or first.returncode, "the recorder to give up")
    finally:
        (lab.dir / "release").touch()
    stamped(lab)[0].unlink()
    second = lab.record("--switch-output", "--on-file", TELL, "true")
    *left, own = stamped(lab)
    assert len(left) >= 5 and sorted(second.stdout.splitlines()) == [*(told(path, 1) for path in left), told(own, 0)]
    assert not hidden(lab)
    assert len(lab.record("--switch-output", "--on-file", TELL, "true").stdout.splitlines()) == 1


@pytest.mark.parametrize("hook, again", [("exit 1", False), ("kill $$", True)])
def test_a_hook_that_failed_is_not_run_again_unless_a_signal_ended_it(lab, hook, again):
    lab.record("--switch-output", "--on-file", hook, "true")
    second = lab.record("--switch-output", "--on-file", TELL, "true")
    assert (told(stamped(lab)[0], 1) in second.stdout) == again


@pytest.mark.parametrize("flags", [("--switch-output",), ("--stats-json", "stats.json")])
def test_only_drafts_whose_writer_is_gone_are_removed(lab, flags):
    dead = lab.run("true")
    dead.close()
    others = sorted([f".fastrec-{os.getpid()}-1f", f".fastrec-{dead.pid}-notes", ".fastrec-"])
    for name in (*others, f".fastrec-{dead.pid}-1f"):
        (lab.dir / name).touch()
    lab.record(*flags, "true")
    assert hidden(lab) == others


@pytest.mark.parametrize("killed", [False, True])
def test_names_sort_in_order_after_a_restart_with_an_earlier_clock(lab, idle, killed):
    first = lab.start(*idle, "--switch-output", env={"TZ": "AAA-1"})
    first.rotate()
    first.wait_for(lab.data.exists, "the next file")
    first = kill(first) if killed else first.stop()
    second = lab.start(*idle, "--switch-output", env={"TZ": "AAA0"})
    for _ in range(2):
        second.rotate()
    second.stop()
    assert [PerfData(path).note.sequence for path in stamped(lab)] == [0, 1, 0, 1, 2]


def check_refused(lab, holder, *flags):
    second = lab.record(*flags, "touch", "ran", status=255)
    assert f"pid {holder.pid};" in second.stderr and len(second.stderr.splitlines()) == 1
    assert not (lab.dir / "ran").exists() and not (lab.dir / "perf.data.old").exists()


def test_a_second_recorder_is_refused_and_touches_nothing(lab, idle):
    first = lab.start(*idle, "--switch-output", "--stats-json", "stats.json", "--on-file", "true")
    for _ in range(2):
        first.rotate()
    first.wait_for(lambda: first.stderr.count("Dump") == 2 and lab.data.exists() and not hidden(lab), "the hooks")
    before = {path: path.stat().st_ino for path in lab.dir.iterdir()}
    (lab.logs / "link").symlink_to(lab.dir)
    limits = ("--switch-output", "--switch-max-files=1", "--switch-max-all-runs")
    check_refused(lab, first, *limits, "--stats-json", "stats.json", "-o", lab.logs / "link/perf.data")
    assert {path: path.stat().st_ino for path in lab.dir.iterdir()} == before
    lab.record("-o", "perf.date", "true")
    first.stop()


def test_the_lock_holds_while_there_is_no_live_file(lab, idle):
    first = lab.start(*idle, "--switch-output")
    lab.data.rename(lab.dir / "moved")
    check_refused(lab, first)


def test_the_live_file_is_locked_for_those_who_cannot_read_the_folder(lab):
    lab.dir.chmod(0o300)
    try:
        first = lab.start("sleep", 600, user=True)
        assert f"pid {first.pid};" in lab.record("true", status=255, user=True).stderr
    finally:
        lab.dir.chmod(0o755)


def test_of_many_that_start_at_once_exactly_one_records(lab, idle):
    gate = ("sh", "-c", 'read line; exec "$@"', "sh")
    closed, opener = os.pipe()
    recorders = [lab.start(*idle, wrapper=gate, stdin=closed, wait=False) for _ in range(8)]
    os.close(opener)
    os.close(closed)
    wait_until(lambda: sum(recorder.status == 255 for recorder in recorders) >= 7, "the refusals")
    (winner,) = (recorder for recorder in recorders if recorder.status is None)
    assert all(f"pid {winner.pid};" in recorder.stderr for recorder in recorders if recorder is not winner)
    winner.wait_for(lab.data.exists, "its file")
    winner.stop()
    assert list(lab.dir.iterdir()) == [lab.data]


def test_neither_the_command_nor_a_hook_keeps_the_lock_after_a_kill(lab):
    first = lab.start("--switch-output", "--on-start", HELD, "sh", "-c", "echo up; exec sleep 600")
    try:
        first.wait_for(lambda: "held" in first.stdout and "up" in first.stdout, "the children")
        first.signal(signal.SIGKILL)
        lab.record("true")
    finally:
        (lab.dir / "release").touch()


def test_the_end_hook_may_start_the_next_recorder(lab):
    result = lab.record("--on-end", f"{lab.fastrec} true", "true")
    assert result.stderr.count("Captured") == 2


def test_without_locks_or_nameless_files_it_still_records_and_recovers(lab, idle):
    bare = (lab.workload("bare_files"),)
    kill(lab.start(*idle, "--switch-output", wrapper=bare))
    recorder = lab.start(*idle, "--switch-output", wrapper=bare)
    recorder.wait_for(lab.data.exists, "its file")
    lab.data.unlink()
    recorder.rotate()
    recorder.stop()
    assert [PerfData(path).note.flags & 1 for path in stamped(lab)] == [0, 1, 1] and not hidden(lab)


def old_name(lab, number):
    return lab.dir / f"perf.data.{datetime(2001, 1, 1) + timedelta(minutes=number):%Y%m%d%H%M%S}00"


@pytest.fixture
def recording(lab):
    lab.record("-o", lab.logs / "recording", "true")
    return lab.logs / "recording"


def test_all_runs_makes_room_before_the_first_file_and_keeps_the_newest(lab, idle, recording):
    files = [shutil.copy(recording, old_name(lab, number)) for number in range(12)]
    for path in files:
        os.truncate(path, 1 << 20)
    recorder = lab.start(*idle, "--switch-max-bytes=8M", "--switch-max-all-runs")
    assert stamped(lab) == files[6:] and "earlier runs" not in recorder.stop().stderr


def test_without_all_runs_the_earlier_files_are_only_told_of(lab, recording):
    files = [shutil.copy(recording, old_name(lab, number)) for number in range(3)]
    for path in files:
        os.truncate(path, 1 << 20)
    assert "earlier runs left 3.0 MiB in 3 files" in lab.record("--switch-max-bytes=1M", "true").stderr
    assert stamped(lab)[:3] == files


@pytest.mark.root
def test_all_runs_deletes_only_what_is_provably_ours(lab, recording):
    perf("record", "-q", "-N", "--no-bpf-event", "-o", old_name(lab, 0), "true")
    old_name(lab, 1).write_text("notes")
    old_name(lab, 2).symlink_to(recording)
    old_name(lab, 3).mkdir()
    os.mkfifo(old_name(lab, 4))
    shutil.chown(shutil.copy(recording, old_name(lab, 5)), "nobody")
    near_misses = ("perf.data.2001023100000000", "perf.data.2001010100000000.kept", "other.2001010100000000")
    for name in ("perf.data.old", *near_misses):
        shutil.copy(recording, lab.dir / name)
    foreign = set(lab.dir.iterdir())
    ours = shutil.copy(recording, old_name(lab, 7))
    lab.record("--switch-output", "--switch-max-files=1", "--switch-max-all-runs", "true")
    assert foreign < set(lab.dir.iterdir()) and not ours.exists() and recording.exists()


def test_a_start_among_very_many_files_reads_few_of_them(lab, idle, recording):
    count = 20_000
    for number in range(count):
        os.link(recording, old_name(lab, number))
    recorder = lab.start(*idle, "--switch-output", f"--switch-max-files={count - 1}", "--switch-max-all-runs")
    with open(f"/proc/{recorder.pid}/task/{recorder.pid}/io") as io:
        reads = int(dict(line.split(":") for line in io)["syscr"])
    recorder.stop()
    assert reads < count // 2 and stamped(lab)[0] == old_name(lab, 2)
