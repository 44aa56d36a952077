"""What the summary says to do next, and the flags that change what the end of a run holds."""

import re
import shlex

import pytest

from harness import STORM_EVENT, PerfData, perf_report


@pytest.mark.parametrize("name", ["perf.data", "plain.data", "it's $(touch planted) here"])
def test_the_summary_gives_the_command_that_makes_a_file_plain(lab, name):
    summary = lab.record("-z", "-e", "cpu-clock:u", "-o", name, "--", lab.workload("spin"), 50).stderr
    command = re.search(r"make it plain: (fastread .*) \]", summary)[1]
    lab.run("/bin/sh", "-c", command, env={"PATH": lab.fastread.parent})
    plain = PerfData(lab.dir / shlex.split(command)[3])
    assert not plain.is_compressed and plain.note.samples == PerfData(lab.dir / name).note.samples > 0
    assert len(list(lab.dir.iterdir())) == 2


def run_next_command(lab, summary, *more):
    command = re.search(r"to read it: (fastread .*) \]", summary)[1]
    return command, lab.run("/bin/sh", "-c", " ".join([command, *more]), env={"PATH": lab.fastread.parent}).stdout


@pytest.mark.parametrize("name", ["perf.data", "it's $(touch planted) here"])
def test_the_summary_names_the_command_that_reads_the_recording(lab, name):
    summary = lab.record("-e", "cpu-clock:u", "-o", name, "--", lab.workload("spin"), 50).stderr
    assert "spin_hot" in run_next_command(lab, summary)[1] and len(list(lab.dir.iterdir())) == 1


def test_the_next_command_draws_call_graphs(lab):
    run_next_command(lab, lab.record("-g", "-e", "cpu-clock:u", "--", lab.workload("spin"), 50).stderr)
    assert "spin_hot" in (lab.dir / "flame.html").read_text()


@pytest.mark.tracefs
def test_the_next_command_reads_all_files_of_its_own_run_and_no_others(lab):
    for calls in (70, 30):
        storm = lab.hold("storm", 1, calls)
        recorder = lab.start("--switch-output", "--output=-run", "-p", storm.pid, "-e", STORM_EVENT)
        recorder.rotate()
        storm.go()
        assert recorder.wait() == 0
        assert run_next_command(lab, recorder.stderr)[1].count("lseek(") == calls


def test_fastrec_report_points_to_fastread(lab):
    lab.data.write_text("an earlier recording")
    assert "run `fastread report`" in lab.record("report", "-i", "perf.data", status=None).stderr
    assert [path.read_text() for path in lab.dir.iterdir()] == ["an earlier recording"]


def test_a_plain_file_needs_no_such_command(lab):
    assert "unpack" not in lab.record("-e", "cpu-clock:u", "--", lab.workload("spin"), 50).stderr


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("-e cpu-clock:u -F 1 true", "it lasted only"),
        ("-e cpu-clock:u -c 100000000000 true", "did not count to its period of 100000000000"),
        ("-e cpu-clock:u -D 100000 true", "ended before the delay did"),
        ("-e cpu-clock:u -D -1 true", "keeps the events disabled"),
        ("-e alignment-faults:u true", "'alignment-faults:u' never fired in the target"),
        ("-e cs:u sleep 0.01", "leaves out the kernel"),
        pytest.param(f"-e {STORM_EVENT} --filter fd==77 true", "nothing passed --filter", marks=pytest.mark.tracefs),
    ],
)
def test_a_recording_without_a_sample_says_why(lab, arguments, cause):
    assert re.search(f"warning: the recording has no sample: .*{cause}", lab.record(*arguments.split()).stderr)


def test_a_target_that_sleeps_is_named_as_the_cause(lab):
    sleeper = lab.hold("storm", 1, 0)
    stderr = lab.record("-e", "cpu-clock", "-p", sleeper.pid, "sleep", 0.1).stderr
    assert "the target hardly ran; to see what it waits for, add --off-cpu" in stderr


@pytest.mark.parametrize("arguments", ["-n", "-e dummy", "-e faults:u -c 1"])
def test_nothing_is_explained_if_no_sample_was_asked_for_or_there_are_some(lab, arguments):
    assert "no sample" not in lab.record(*arguments.split(), "true").stderr


@pytest.mark.tracefs
@pytest.mark.parametrize("options", [(), ("-n",), ("--switch-output",)], ids=str)
def test_thread_counts_are_what_each_attached_thread_did(lab, options):
    storm = lab.hold("storm", 3, 1234)
    recorder = lab.start("-s", *options, "-p", storm.pid, "-e", STORM_EVENT)
    storm.go()
    assert recorder.wait() == 0
    path = (recorder.rotated() or [lab.data])[-1]
    assert sum(int.from_bytes(record.data[16:24], "little") for record in PerfData(path).records("READ")) == 3 * 1234
    if "-n" not in options:  # perf report shows nothing of a file without samples
        assert re.findall(rf"^ *{storm.pid} +\d+ +(\d+)$", perf_report(path, "-T"), re.M) == ["1234"] * 3


@pytest.mark.tracefs
def test_without_buffering_a_file_gets_a_checkpoint_for_each_pause(lab):
    storm = lab.hold("storm", "-r", 20, 1, 10)
    recorder = lab.start("--no-buffering", "--no-compress", "-p", storm.pid, "-e", STORM_EVENT)
    storm.go()
    assert recorder.wait() == 0
    kinds = [kind for kind, _ in PerfData(lab.data).blocks()]
    assert kinds.count(9) > 3, "the calls are in one or two blocks, as they would be with buffering"
