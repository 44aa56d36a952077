"""fastread weighs waits by their time: those of offcpu-time, and of sched:sched_switch with switch records."""

import re

import pytest

from made_up import CONTEXT_KERNEL, CONTEXT_USER_DEFERRED, KERNEL
from profiles import CONTEXT_SWITCH, FREQUENCY, MS, SECOND, WRITE_BACKWARD, Profile, as_json, column, read, table

SWITCH = "sched:sched_switch"


def waited_ms(lab, made, *args):
    made.write(lab.data)
    (event,) = as_json(lab, "report", *args)["events"]
    assert event["is_wait"] and event["unit"] == "ns"
    return {name: period / MS for name, period in column(event, "period").items()}


@pytest.mark.tracefs
@pytest.mark.parametrize("how", ["fastrec", "rotated", "perf", "off-cpu"])
def test_one_long_wait_outweighs_many_naps(lab, how):
    command = ["perf", "record", "-N", "--no-bpf-event"] if how == "perf" else [lab.fastrec]
    events = ["--off-cpu", "-n"] if how == "off-cpu" else ["-e", SWITCH, "--switch-events"]
    rotation = ["--switch-output=300ms"] if how == "rotated" else []
    run = lab.run(*command, *events, *rotation, "-g", "--", lab.workload("blocker"), "2000")
    blocked_ns, napped_ns, naps_took_ns = map(int, run.stdout.split())

    (event,) = as_json(lab, "report", "--children", "-s", "sym")["events"]
    rows = {row["sym"]: row for row in event["rows"]}
    assert 1.99 * SECOND <= rows["block_long"]["children_period"] == pytest.approx(blocked_ns, rel=0.02)
    assert max(0.19 * SECOND, 0.9 * napped_ns) <= rows["nap_often"]["children_period"] <= 1.01 * naps_took_ns
    text = read(lab, "report", "--callers", "block_long").stdout
    assert re.search(r" samples, \d\.\d{3}s of waiting\n", text) and re.fullmatch(r"\d\.\d{3}s", table(text)[0][2])


@pytest.mark.tracefs
def test_without_switch_records_the_counts_are_said_not_to_be_times(lab):
    lab.record("-e", SWITCH, "--", lab.workload("blocker"), "100")
    report = read(lab, "report", "-s", "comm")
    assert "not how long; for times, record with --switch-events" in report.stderr
    assert "Time " not in report.stdout and table(report.stdout)[0][2] == "napper"


def test_waits_are_clipped_to_the_window(lab):
    made = Profile(lab, SWITCH, CONTEXT_SWITCH)
    made.block(7, 0, "before")
    made.block(8, 10, "across")
    made.switch(7, 100)
    made.block(7, 150, "into")
    made.switch(7, 250)
    made.block(7, 380, "out_of")
    made.switch(7, 450)
    made.block(7, 460, "after")
    made.switch(8, 1000)
    assert waited_ms(lab, made) == {"before": 100, "across": 990, "into": 100, "out_of": 70, "after": 540}
    window = ["--since", "2026-03-01 12:00:01.2", "--until", "2026-03-01 12:00:01.4"]
    assert waited_ms(lab, made, *window) == {"across": 200, "into": 50, "out_of": 20}
    assert as_json(lab, "report", *window)["samples"] == 3
    assert waited_ms(lab, made, "--pid", "8") == {"across": 990}


def test_lost_records_make_no_long_wait(lab):
    made = Profile(lab, SWITCH, CONTEXT_SWITCH)
    made.block(7, 0, "whole")
    made.switch(7, 5)
    made.block(7, 10, "open_at_loss")
    made.block(8, 12, "ends_before_it_is_told")
    made.switch(9, 20, cpu=1)  # the last record that this ring had room for
    made.switch(8, 3000)
    made.cpu = 1
    made.lose(4)
    made.switch(7, 5000)
    made.block(7, 5001, "misses_its_switch_in")
    made.block(7, 7000, "misses_a_sample_too")
    made.switch(7, 8000, out=True)
    made.switch(7, 9000)
    assert waited_ms(lab, made) == {
        "whole": 5,
        "open_at_loss": 10,
        "ends_before_it_is_told": 8,
        "misses_its_switch_in": 0,
        "misses_a_sample_too": 0,
    }
    assert "2 waits of sched:sched_switch may have been longer" in read(lab, "report").stderr


def test_neither_an_exit_nor_an_idle_cpu_is_a_wait(lab):
    made = Profile(lab, SWITCH, CONTEXT_SWITCH)
    made.block(0, 0, "idle", wide=True)
    made.add(4, made.pack("IIIIQ", 7, 1, 7, 1, made.now) + made.stamp(7))
    made.block(7, 1, "exit", wide=True)
    made.switch(0, 500, wide=True)
    made.fork(7)
    made.switch(7, 600, wide=True)
    made.block(7, 700, "same_tid_again", wide=True)
    made.switch(7, 750, wide=True)
    assert waited_ms(lab, made) == {"idle": 0, "exit": 0, "same_tid_again": 50}


def test_a_ring_that_was_overwritten_makes_no_long_wait(lab):
    made = Profile(lab, SWITCH, CONTEXT_SWITCH | WRITE_BACKWARD)
    made.block(7, 1, "early", wide=True)
    made.switch(7, 900, cpu=1, wide=True)
    made.block(7, 910, "late", wide=True)
    made.switch(7, 930, cpu=1, wide=True)
    assert waited_ms(lab, made) == {"early": 0, "late": 20}


def test_some_cpus_alone_give_no_times(lab):
    made = Profile(lab, SWITCH, CONTEXT_SWITCH, cpus=4)
    made.block(7, 0, "sleep", wide=True)
    made.switch(7, 900, wide=True)
    made.write(lab.data)
    (event,) = as_json(lab, "report")["events"]
    assert (event["is_wait"], event["period"]) == (False, 1) and "record all CPUs" in read(lab, "report").stderr


def test_some_switches_alone_give_no_times(lab):
    made = Profile(lab, SWITCH, CONTEXT_SWITCH | FREQUENCY)
    made.block(7, 0, "sleep")
    made.switch(7, 900)
    made.write(lab.data)
    (event,) = as_json(lab, "report")["events"]
    assert (event["is_wait"], event["period"]) == (False, 1) and "without -F" in read(lab, "report").stderr


def test_a_wait_gets_its_deferred_frames(lab):
    made = Profile(lab, SWITCH, CONTEXT_SWITCH)
    made.map(7, 0x1000, 0x1000, "/no/app")
    for start, end in ((0, 30), (40, 45)):
        address = made.address("sleep")
        made.sample(7, address, KERNEL, [CONTEXT_KERNEL, address, CONTEXT_USER_DEFERRED, start + 1], time=SECOND + start * MS)
        made.switch(7, start, out=True)
        made.switch(7, end)
        made.deferred_frames(7, start + 1, [0x1100])
    made.write(lab.data)
    assert read(lab, "report", "--folded").stdout == f"app;[app];sleep_[k] {35 * MS}\n"
