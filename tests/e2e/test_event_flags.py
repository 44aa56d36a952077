"""Flags and terms that change what is sampled have that effect on a recording."""

import os

import pytest
from harness import STORM_EVENT, PerfData, perf, perf_script, require, storm_calls


@pytest.mark.tracefs
def test_per_thread_leaves_out_the_threads_that_a_command_starts(lab):
    lab.record("--per-thread", "-e", f"{STORM_EVENT},sched:sched_process_fork", lab.workload("storm"), 2, 100)
    assert PerfData(lab.data).sample_table()["event"].tolist() == [1, 1]


@pytest.mark.tracefs
def test_per_thread_takes_every_thread_that_a_process_has(lab):
    storm = lab.hold("storm", 2, 100)
    recorder = lab.start("--per-thread", "-p", storm.pid, "-e", STORM_EVENT)
    storm.go().wait()
    recorder.wait()
    assert [len(calls) for calls in storm_calls(lab.data, storm.pid).values()] == [100, 100]


def test_without_samples_the_tasks_are_still_recorded(lab):
    lab.require_user_recording()
    lab.record("-n", lab.workload("spin"), 30)
    assert not PerfData(lab.data).samples()
    assert any("PERF_RECORD_COMM exec: spin" in line for line in perf_script(lab.data, "--show-task-events"))


@pytest.mark.tracefs
def test_a_cpu_term_confines_only_its_event(lab):
    cpus = sorted(os.sched_getaffinity(0))
    require(len(cpus) > 1, "two CPUs")
    events = f"{STORM_EVENT}/cpu={cpus[0]}/,{STORM_EVENT}/cpu={cpus[1]}/,{STORM_EVENT}"
    lab.record("-e", events, "taskset", "-c", cpus[1], lab.workload("storm"), 1, 100)
    sampled = PerfData(lab.data).sample_table()["event"].tolist()
    assert [sampled.count(event) for event in range(3)] == [0, 100, 100]


@pytest.mark.tracefs
def test_perf_sched_timehist_shows_call_chains(lab):
    lab.record("-g", "-e", "sched:sched_switch", "sleep", 0.01)
    assert "nanosleep <- " in perf("sched", "timehist", "-i", lab.data)
