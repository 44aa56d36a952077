"""Which killed runs leave a file that the next run must keep."""

import signal

import pytest


@pytest.mark.parametrize("flag", ["--switch-raw-size=1G", "--switch-output-event=alignment-faults/period=1000000/"])
def test_the_first_file_of_a_killed_rotating_run_outlives_one_off_runs(lab, flag):
    lab.require_user_recording()
    recorder = lab.start("-p", lab.hold("spin", 0).pid, flag)
    recorder.signal(signal.SIGKILL)
    recorder.wait()
    incident = lab.data.read_bytes()
    for _ in range(2):
        lab.record("true")
    assert [path.read_bytes() for path in lab.dir.glob("perf.data.2*")] == [incident]
