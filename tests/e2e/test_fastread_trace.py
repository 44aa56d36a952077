"""fastread trace."""

import os
import re
import select
import signal
import struct
import subprocess

import pytest

from harness import lacks_hardware, perf_script
from made_up import MadeUp

LINE = re.compile(r"(\d+\.\d{9}) \[(\d{3}|---)\] +(.*?) +(-?\d+)/(-?\d+) +(.*)")
NAMED_CALLS = "syscalls:*_close,syscalls:*_clock_nanosleep,syscalls:*_exit_group"
FORMAT = """name: thing
ID: 77
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:int count;\toffset:4;\tsize:4;\tsigned:1;
\tfield:__data_loc char[] label;\toffset:8;\tsize:4;\tsigned:1;

print fmt: """


def events(process):
    lines = [LINE.fullmatch(line) for line in process.stdout.splitlines()]
    assert all(lines) and [float(line[1]) for line in lines] == sorted(float(line[1]) for line in lines)
    return [(line[3], line[6]) for line in lines]


def only(pattern, found):
    (match,) = filter(None, (re.fullmatch(pattern, text) for _, text in found))
    return match


@pytest.mark.tracefs
@pytest.mark.parametrize("family", ["raw_syscalls:*", NAMED_CALLS])
def test_a_system_call_is_one_line(lab, family):
    lab.record("-e", family, "-e", "sched:sched_process_exec", "--", lab.workload("calls"))
    found = events(lab.read("trace"))
    only(r"close\(.*f1206.*\) = -9 EBADF <\d\.\d{9}>", found)
    assert float(only(r"clock_nanosleep\(.*\) = 0 <(.*)>", found)[1]) >= 0.005
    only(r"sched:sched_process_exec: filename=\S+/calls pid=.*", found)
    assert found[-1][0] == "calls" and found[-1][1].startswith("exit_group(")


@pytest.mark.tracefs
@pytest.mark.parametrize("event", ["page-faults/period=1/", "exceptions:page_fault_user"])
def test_a_fault_shows_symbol_and_mapping(lab, event):
    if ":" in event and os.uname().machine != "x86_64":
        lacks_hardware("an x86 machine")
    pages = lab.record("-d", "-e", event, "--", "sh", "-c", f"{lab.workload('calls')}; true").stdout
    page = os.sysconf("SC_PAGESIZE")
    pattern = rf".*: calls_touch\+0x\w+ \(calls\) touched {int(pages, 16) + page:#x} in /dev/zero.*\+{page:#x}"
    only(pattern, events(lab.read("trace")))


@pytest.mark.root
@pytest.mark.cpus(2)
def test_a_fault_just_after_fork_or_exec_on_another_cpu(lab):
    other = lab.dir / "other"
    other.write_bytes(lab.workload("actor").read_bytes())
    other.chmod(0o755)
    steps = f"fork [ mark exec {other} mark ] ".split() * 10
    lab.record("-d", "-e", "page-faults/period=1/", "--", lab.workload("actor"), *steps)
    marks = [(name, text) for name, text in events(lab.read("trace")) if "actor_touch" in text]
    assert [name for name, _ in marks] == ["actor", "other"] * 10
    assert all(f"({name}) touched" in text and "no known" not in text for name, text in marks)


@pytest.mark.tracefs
def test_live_events_show_while_the_recorder_runs(lab):
    workload = lab.hold("calls")
    recorder = lab.spawn(lab.fastrec, "-e", "raw_syscalls:*", "-p", workload.pid, "-o", "-", stdout=subprocess.PIPE)
    recorder.wait_for(lambda: has_output(recorder), "the header")
    tracer = lab.spawn(lab.fastread, "trace", "-i", "-", stdin=recorder.popen.stdout)
    workload.popen.stdin.write(b"x")
    workload.popen.stdin.flush()
    tracer.wait_for(lambda: re.search(rf"getppid\(.*\) = {os.getpid()} <", tracer.stdout), "the lone call")
    tracer.wait_for(lambda: re.search(r"read\(0, .*\) \.\.\. <since", tracer.stdout), "the blocked call")
    workload.go()
    assert tracer.wait() == 0 and not tracer.stderr
    only(r"read\(0, .*\) = 0 <.*>", events(tracer))


def has_output(process):
    return select.select([process.popen.stdout], [], [], 0)[0]


def test_rounds_are_sorted_before_tasks_are_named(lab):
    made = MadeUp()
    made.sample(7, 3, time=30)
    made.add(68)
    made.comm(7, "late", time=20)
    made.sample(7, 1, time=10)
    made.lose(2)
    found = events(lab.read("trace", made.write(lab.data)))
    assert [name for name, _ in found[:2]] == [":7", "late"] and found[2][1] == "LOST 2 records"


def test_prints_what_bpf_programs_emit(lab):
    made = MadeUp(config=10)
    made.sample(7, 0, raw=b"hello\n\0\0\0\0\0\0")
    made.sample(7, 0, raw=b"\1\2\3\xff")
    found = events(lab.read("trace", made.write(lab.data)))
    assert [text.split(": ")[1] for _, text in found] == ['"hello\\n"', "01 02 03 ff"]


@pytest.mark.parametrize("order", "<>")
def test_tracepoint_data_and_formats_are_not_trusted(lab, order):
    def trace(how, *payloads):
        made = MadeUp(order, kind=2, config=77)
        made.tracepoint_format("test", FORMAT + how + "\n")
        for payload in payloads:
            made.sample(7, 0, raw=payload)
        return [text for _, text in events(lab.read("trace", made.write(lab.data)))]

    def data(count, offset):
        return struct.pack(order + "HHiI8s", 77, 0, count, 8 << 16 | offset, b"a\x1bb")

    found = trace('"%d %s", REC->count, __get_str(label)', data(-5, 12), data(1, 60000), b"\0\1\2\3")
    assert found[0] == "test:thing: -5 a\\x1bb" and found[1].startswith("test:thing: 1")
    assert found[2] == "test:thing: 00 01 02 03"
    assert "count=0" in trace('"%d", 8 / REC->count', data(0, 12))[0]
    assert trace('"%s", __newer_helper(REC->count)', data(3, 12))[0].startswith("test:thing: count=3 label=")


def test_each_counter_of_a_sampled_group_is_shown(lab):
    lab.record("-e", "{cpu-clock,task-clock}:S", "--", lab.workload("spin"), "20")
    shown = [text for _, text in events(lab.read("trace")) if text.startswith("task-clock")]
    assert len(shown) == sum("task-clock" in line for line in perf_script(lab.data)) > 0


def test_a_format_that_crashes_the_library_is_survived_with_sigchld_ignored(lab):
    made = MadeUp(kind=2, config=77)
    made.tracepoint_format("made", FORMAT + '"%d", 100 / REC->count\n')
    made.sample(7, 0x1000, raw=struct.pack("HHiI", 77, 0, 0, 0))
    made.write(lab.data)
    ignoring = lab.read("trace", preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert ignoring.stdout == lab.read("trace").stdout != ""
