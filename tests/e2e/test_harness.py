"""The harness judges the product, so it is itself tried on what stock perf records."""

import signal
import struct

import pytest

from harness import STORM_EVENT, PerfData, check_storm, perf_report, perf_script, wait_until

pytestmark = pytest.mark.program("perf")


def perf_record(lab, *args, **options):
    return lab.run("perf", "record", "-q", "-B", "-N", "--no-bpf-event", *args, **options)


@pytest.mark.tracefs
@pytest.mark.parametrize("flags", [[], ["-z", "-g", "-e", "cpu-clock"], ["-o", "-"]], ids=" ".join)
def test_the_parser_agrees_with_perf(lab, flags):
    run = perf_record(lab, "-m", "4M", "-e", STORM_EVENT, *flags, "--", lab.workload("storm"), "-p", 2, 3000)
    path = run.stdout_path if "-o" in flags else lab.data
    data = PerfData(path)

    assert (data.is_pipe, data.is_compressed) == ("-o" in flags, "-z" in flags)
    assert data.event_names[0] == STORM_EVENT
    assert "storm" in [record.comm for record in data.records("COMM")]
    check_storm(path, None, 2, 3000)
    expected = sorted(line.replace(".", "").replace(":", "").split() for line in perf_script(path, "--ns", "-Ftid,time"))
    expected = sorted((int(tid), int(time)) for tid, time in expected)
    assert sorted((sample.tid, sample.time) for sample in data.samples()) == expected
    assert sorted(data.sample_table()[["tid", "time"]].tolist()) == expected


@pytest.mark.tracefs
def test_faults_in_a_recording_are_noticed(lab):
    perf_record(lab, "-e", STORM_EVENT, "--", "taskset", "-c", 0, lab.workload("storm"), 1, 100)
    content = lab.data.read_bytes()
    first, second = (sample.data for sample in PerfData(content).samples()[-2:])
    swapped = content.replace(first + second, second + first)

    assert PerfData(swapped).steps_back() == PerfData(content).steps_back() + 1
    with pytest.raises(AssertionError, match="1 out of order"):
        check_storm(swapped, None, 1, 100)
    with pytest.raises(AssertionError, match="1 of 100 calls missing, 1 repeated"):
        check_storm(content.replace(second, first), None, 1, 100)

    lost = struct.pack("<IHHQQ", 2, 0, len(second), 0, 1).ljust(len(second), b"\0")
    lab.data.write_bytes(content.replace(second, lost))
    with pytest.raises(AssertionError, match="warned"):
        perf_report(lab.data)


def test_spin_is_seen_with_its_callers_by_an_ordinary_user(lab):
    lab.require_user_recording()
    assert lab.run("id", "-u", user=True).stdout != "0\n"
    perf_record(lab, "-e", "cpu-clock:u", "--user-callchains", "-g", "--", lab.workload("spin"), 50, user=True)
    assert "spin_hot spin_outer main" in " ".join(" ".join(perf_script(lab.data, "-Fip,sym")).split()[1::2])


def test_closing_a_process_ends_its_children(lab):
    shell = lab.spawn("sh", "-c", "sleep 1000 & echo $!")
    assert shell.wait() == 0
    with open(f"/proc/{int(shell.stdout)}/stat", "rb", buffering=0) as stat:

        def has_ended():
            try:
                stat.seek(0)
                return b") Z " in stat.read()
            except ProcessLookupError:
                return True

        assert not has_ended()
        shell.close()
        wait_until(has_ended, "the child's end")


def test_a_held_workload_waits(lab):
    storm = lab.hold("storm", 2, 10)
    assert storm.returncode is None
    assert storm.go().wait() == 0
    spin = lab.hold("spin", 0).go()
    spin.signal(signal.SIGTERM)
    assert (spin.wait(), spin.returncode) == (143, -15)
