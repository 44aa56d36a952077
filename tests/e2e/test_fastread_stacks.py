"""fastread's stacks: their weights, and user frames that come in a record of their own."""

import json
import os
import re
import subprocess

import pytest

from harness import PerfData, lacks_hardware
from harness.machine import kernel_version
from made_up import CONTEXT_KERNEL, CONTEXT_USER_DEFERRED, KERNEL, NO_PID, PERIOD, READ, MadeUp, MadeUpRotated

TEXT = 0xFFFFFFFF81000000
A, B, C = 0x1000, 0x2000, 0x3000


def name_everything(made):
    """Each address is in an image of its own, which names its frames."""
    made.map(NO_PID, TEXT, 0x1000, "[kernel.kallsyms]_text")
    for pid in (7, 8):
        made.comm(pid, f"p{pid}")
        for address, name in ((A, "a"), (B, "b"), (C, "c")):
            made.map(pid, address - 0x800, 0x1000, f"/no/{name}")
    return made


def folded(lab, *inputs):
    text = lab.read("report", "--folded", *inputs).stdout.replace("[kernel.kallsyms]_[k]", "K")
    lines = [line.rsplit(" ", 1) for line in re.sub(r"[][]", "", text).splitlines()]
    return {stack: int(weight) for stack, weight in lines}


def traced(text):
    """Each line's command, with the images of its frames."""
    entries = [entry.splitlines() for entry in re.split(r"\n(?!\t)", text) if entry]
    return [
        (line.split()[2], "".join(re.search(r"\(\[?(.)", frame)[1] for frame in frames)) for line, *frames in entries
    ]


def sample_in_kernel(made, pid, cookie, **options):
    made.sample(pid, TEXT, KERNEL, [CONTEXT_KERNEL, TEXT, CONTEXT_USER_DEFERRED, cookie], **options)


@pytest.mark.parametrize("periods, weights", [((900, 40, 60), (900, 100)), ((250000,) * 3, (1, 2)), ((0,) * 3, (1, 2))])
def test_folded_stacks_have_the_shares_of_the_table(lab, periods, weights):
    made = name_everything(MadeUp(fields=PERIOD))
    for address, period in zip((A, B, B), periods):
        made.sample(7, address, period=period)
    assert folded(lab, made.write(lab.data)) == dict(zip(("p7;a", "p7;b"), weights))
    table = lab.read("report", "-s", "dso").stdout
    shares = {image: share for share, image in re.findall(r"([\d.]+)% +\d+ +(\w)", table)}
    assert shares == {image: f"{100 * weight / sum(weights):.2f}" for image, weight in zip("ab", weights)}


def test_no_event_hides_another_among_folded_stacks(lab):
    made = name_everything(MadeUp(events=2, fields=PERIOD))
    for address, event, period in ((A, 0, 9_000_000), (B, 0, 1_000_000), (A, 1, 1), (B, 1, 3)):
        made.sample(7, address, event=event, period=period)
    assert folded(lab, made.write(lab.data)) == {
        "cpu-clock;p7;a": 9_000_000,
        "cpu-clock;p7;b": 1_000_000,
        "task-clock;p7;a": 2_500_000,
        "task-clock;p7;b": 7_500_000,
    }


def test_a_counters_first_value_in_a_later_file_is_not_its_weight(lab):
    for sequence in range(3):
        made = name_everything(MadeUpRotated(sequence, 5, fields=PERIOD | READ))
        made.sample(7, A, period=10, value=1000 * sequence + 10)
        made.sample(7, B, period=10, value=1000 * sequence + 990)
        made.write(lab.dir / str(sequence))
    assert folded(lab, "0", "1") == {"p7;a": 10 + 20, "p7;b": 2 * 980}
    assert folded(lab, "1") == {"p7;a": 10, "p7;b": 980}
    assert folded(lab, "0", "2") == {"p7;a": 10 + 10, "p7;b": 2 * 980}


@pytest.mark.parametrize("order", "<>")
def test_deferred_frames_join_their_samples(lab, order):
    made = name_everything(MadeUp(order, fields=PERIOD))
    sample_in_kernel(made, 7, 100, period=1)
    sample_in_kernel(made, 8, 200, period=2)  # its frames are lost
    sample_in_kernel(made, 7, 100, period=4)
    made.deferred_frames(7, 100, [A, B])
    made.deferred_frames(7, 100, [A, B])  # as when two events ask for it
    sample_in_kernel(made, 7, 100, period=8)  # on the way out of the kernel
    made.sample(8, C, chain=[CONTEXT_USER_DEFERRED, 201], period=16)
    made.deferred_frames(8, 201, [C, A])
    made.sample(8, B, chain=[CONTEXT_USER_DEFERRED, 202], period=32)
    made.deferred_frames(8, 202, [])
    sample_in_kernel(made, 7, 101, period=64)  # the recording ends first
    lab.read("unpack", made.write(lab.data), "-o", "plain")

    for path in (lab.data, "plain"):
        assert folded(lab, path) == {"p7;b;a;K": 13, "p8;K": 2, "p8;a;c": 16, "p8;b": 32, "p7;K": 64}
        assert traced(lab.read("trace", path).stdout) == [
            *(("p7", "kab"), ("p8", "k"), ("p7", "kab"), ("p7", "kab")),
            *(("p8", "ca"), ("p8", ""), ("p7", "k")),
        ]
        assert json.loads(lab.read("report", "--json", path).stdout)["events"][0]["samples"] == 7


def test_deferred_frames_are_found_in_the_next_file_of_the_run_only(lab):
    for sequence in range(3):
        made = name_everything(MadeUpRotated(sequence, 5))
        if sequence:
            made.deferred_frames(7, 100, [A, B])
        else:
            sample_in_kernel(made, 7, 100)
        made.write(lab.dir / str(sequence))
    assert folded(lab, "0", "1") == {"p7;b;a;K": 1} and folded(lab, "0", "2") == {"p7;K": 1}
    assert traced(lab.read("trace", "0", "1").stdout) == [("p7", "kab")]


def test_a_deferred_record_with_more_frames_than_bytes_is_damage(lab):
    made = MadeUp()
    made.deferred_frames(7, 100, [A], count=2)
    assert "type 22 does not fit" in lab.read("report", "--folded", made.write(lab.data), status=1).stderr


def test_a_trace_waits_for_frames_only_while_it_has_room(lab):
    made = name_everything(MadeUp(events=2, config=9))  # the second is BPF output, which is printed in full
    sample_in_kernel(made, 7, 100)
    for _ in range(200):
        made.sample(8, A, raw=b"\1" * 60004, event=1)
    made.deferred_frames(7, 100, [A, B])
    text = lab.read("trace", made.write(lab.data)).stdout
    assert traced(text) == [("p7", "k"), *[("p8", "")] * 200, ("p7", "ab")]
    assert "user frames of 1 earlier sample\n" in text
    assert folded(lab)["type=1,config=0x9;p7;b;a;K"] == 1


def test_a_live_trace_goes_on_while_a_thread_stays_in_the_kernel(lab):
    made = name_everything(MadeUpRotated(0))
    sample_in_kernel(made, 7, 100)
    made.sample(8, A)
    reader = lab.spawn(lab.fastread, "trace", "-i", "-", stdin=subprocess.PIPE)
    reader.popen.stdin.write(made.data)
    reader.popen.stdin.flush()
    reader.wait_for(lambda: "p8" in reader.stdout, "the later sample")
    sent = len(made.data)
    made.deferred_frames(7, 100, [A, B])
    reader.popen.stdin.write(made.data[sent:])
    assert reader.go().wait() == 0 and traced(reader.stdout) == [("p7", "k"), ("p8", ""), ("p7", "ab")]


def test_samples_that_wait_for_frames_take_bounded_memory(lab):
    made = name_everything(MadeUp())
    sample_in_kernel(made, 7, 100)
    for tid in range(1000, 2200):
        made.deferred_frames(tid, tid, [A] * 8000)
    made.deferred_frames(7, 100, [A, B])
    assert folded(lab, made.write(lab.data)) == {"p7;K": 1}


@pytest.mark.root
@pytest.mark.parametrize("form", [["--no-compress"], ["-z"]])
def test_the_recorders_own_deferred_frames(lab, form):
    arguments = ["--call-graph", "fp,defer", "-e", "cpu-clock", "--", lab.workload("spin"), "100"]
    done = lab.record(*form, *arguments, status=None)
    files = sorted(lab.dir.glob("perf.data*"))
    if not any(PerfData(path).counts()["CALLCHAIN_DEFERRED"] for path in files):
        assert kernel_version() < (6, 19) or os.uname().machine != "x86_64"
        lacks_hardware("a kernel that defers call chains")
    assert done.status == 0
    events = json.loads(lab.read("report", "--json", "-s", "sym", *files).stdout)["events"]
    (hot,) = [row for row in events[0]["rows"] if row["sym"] == "spin_hot"]
    stacks = folded(lab, *files)
    assert all(";spin_outer;spin_hot" in stack or ";main;spin_hot" in stack for stack in stacks if "spin_hot" in stack)
    weight = sum(weight for stack, weight in stacks.items() if stack.endswith(";spin_hot"))
    assert weight in (hot["samples"], hot["period"])
    chains = re.findall(r": spin_hot\+.*\n\tspin_hot\+.*\n\t\w", lab.read("trace", *files).stdout)
    assert len(chains) == hot["samples"]
