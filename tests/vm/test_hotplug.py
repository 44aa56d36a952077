"""CPUs that are offline at the start, or go and come: nothing stalls, and one that returns is recorded again."""

import os
import signal

import pytest

from harness import STORM_EVENT, PerfData, check_storm, perf_script, storm_calls
from harness.naming import let_run, named_samples, unnamed

pytestmark = [pytest.mark.tracefs, pytest.mark.cpus(8)]

CALLS = 2000
ROAMER = 5


def storm_on(lab, cpu, calls=CALLS):
    return lab.run("taskset", "-c", cpu, lab.workload("storm"), 1, calls)


def wait_until_recorded(lab, recorder, cpu):
    def is_recorded():
        probe = storm_on(lab, cpu, 1)
        return storm_calls(recorder.rotate(), probe.pid)

    recorder.wait_for(is_recorded, f"CPU {cpu} to be recorded", timeout=10)


def check_exact(lab, recorder, cpu):
    storm = storm_on(lab, cpu)
    path = recorder.rotate()
    check_storm(path, storm.pid, 1, CALLS)
    ours = PerfData(path).samples(storm.pid)
    assert sum(sample.cpu == cpu for sample in ours) >= CALLS
    assert {sample.comm for sample in named_samples(path, [storm.pid])} <= {"storm", "taskset"}


def check_sound(recorder):
    recorder.stop()
    for path in recorder.rotated():
        data = PerfData(path)
        assert data.steps_back() == data.note.late == data.note.lost_samples == 0, path
    perf_script(recorder.rotated()[-1])


def test_cpus_offline_at_the_start_are_recorded_once_they_come(lab, kernel):
    for cpu in (2, ROAMER, 7):
        kernel.set_online(cpu, False)
    recorder = lab.start("-a", "-e", STORM_EVENT, "--switch-output")
    check_exact(lab, recorder, 6)
    for cpu in (ROAMER, 7):
        kernel.set_online(cpu, True)
        wait_until_recorded(lab, recorder, cpu)
        check_exact(lab, recorder, cpu)
    check_sound(recorder)


@pytest.mark.parametrize("target", [("-a",), ("-C", f"1,{ROAMER}")], ids=["all", "listed"])
def test_a_cpu_that_goes_and_comes_is_recorded_again(lab, kernel, target):
    recorder = lab.start(*target, "-e", STORM_EVENT, "--switch-output")
    for _ in range(2):
        before = storm_on(lab, ROAMER)
        kernel.set_online(ROAMER, False)
        check_storm(recorder.rotate(), before.pid, 1, CALLS)
        check_exact(lab, recorder, 1)
        kernel.set_online(ROAMER, True)
        wait_until_recorded(lab, recorder, ROAMER)
    check_exact(lab, recorder, ROAMER)
    check_sound(recorder)


def test_a_cpu_that_is_back_before_the_recorder_looks_is_recorded_again(lab, kernel):
    recorder = lab.start("-a", "-e", STORM_EVENT, "--switch-output")
    recorder.signal(signal.SIGSTOP)
    kernel.set_online(ROAMER, False)
    kernel.set_online(ROAMER, True)
    recorder.signal(signal.SIGCONT)
    wait_until_recorded(lab, recorder, ROAMER)
    check_exact(lab, recorder, ROAMER)
    check_sound(recorder)


def test_a_process_loses_nothing_while_its_cpus_go_and_come(lab, kernel):
    storm = lab.hold("storm", "-p", "-r", 500, 8, 4000)
    recorder = lab.start("-p", storm.pid, "-e", STORM_EVENT)
    storm.go()
    while storm.returncode is None:
        for online in (False, True):
            for cpu in (3, ROAMER):
                kernel.set_online(cpu, online)
    assert recorder.wait() == 0
    check_storm(lab.data, storm.pid, 8, 4000)
    assert PerfData(lab.data).steps_back() == 0


def test_a_process_is_recorded_once_on_a_cpu_that_it_could_not_use_at_the_start(lab, kernel):
    kernel.set_online(ROAMER, False)
    spin = lab.spawn(lab.workload("spin"), 0)
    recorder = lab.start("-p", spin.pid, "-F", 200, "--sample-cpu", "--switch-output")
    kernel.set_online(ROAMER, True)
    os.sched_setaffinity(spin.pid, {ROAMER})

    def is_recorded():
        let_run(spin)
        return any(sample.cpu == ROAMER for sample in PerfData(recorder.rotate()).samples(spin.pid))

    recorder.wait_for(is_recorded, f"CPU {ROAMER} to be recorded", timeout=10)
    assert not unnamed(named_samples(recorder.rotated()[-1], [spin.pid]))
    check_sound(recorder)


def test_what_starts_on_a_cpu_before_it_is_recorded_gets_its_names(lab, kernel):
    kernel.set_online(ROAMER, False)
    recorder = lab.start("-a", "-F", 200, "--switch-output")
    recorder.signal(signal.SIGSTOP)
    kernel.set_online(ROAMER, True)
    spin = lab.spawn("taskset", "-c", ROAMER, lab.workload("spin"), "-w", 0)
    spin.wait_for(lambda: spin.stdout, "the workload to start")
    recorder.signal(signal.SIGCONT)

    def is_named():
        let_run(spin)
        return any(sample.symbol == "spin_hot" for sample in named_samples(recorder.rotate(), [spin.pid]))

    recorder.wait_for(is_named, "the workload to be named")


def test_asking_for_an_offline_cpu_is_refused(lab, kernel):
    kernel.set_online(ROAMER, False)
    refusal = lab.record("-C", ROAMER, "--", "true", status=237)
    assert "online" in refusal.stderr and not lab.data.exists()
