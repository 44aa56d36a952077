"""--call-graph dwarf: whole stacks without frame pointers, from the recorder and from the reader."""

import json
import os
import platform
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import SANITIZED, PerfData, perf, perf_report, perf_script, require, wait_until
from harness.holding import hold, opening_hangs

DWARF = ("-e", "cpu-clock:u", "--call-graph", "dwarf")
SECRET = b"zyxwvutsrqponmlk"
# What lies between the program's own functions is the C library's.
START, LIBC = r"_start(;[^;]+){1,2};main", r"(;[^;]+){1,4}"
CHAINS = {
    "callback": rf"{START}{LIBC};compare;spin;hot",
    "signal": rf"{START}{LIBC};handler;spin;hot",
    "thread": r"[^;]+;[^;]+;in_thread;spin;hot",
    "realigned": rf"{START};realigned;spin;hot",
    "coroutine": r"[^;]+;spin;hot",
    "signal-stack": r"([^;]+;){2,3}handler;spin;hot",
    "large": rf"{START};large;spin;hot",
}


def build(lab, *flags, compiler="gcc"):
    source = Path(__file__).with_name("stacks.c")
    plain = ("-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-fno-ipa-cp", "-fno-ipa-sra", "-pthread")
    lab.run(compiler, *plain, *flags, "-o", "stacks", source)
    return lab.dir / "stacks"


def read_by_fastread(lab, *paths):
    """How many samples each stack has, from its root."""
    lines = lab.read("trace", "-i", *paths).stdout.splitlines()
    stacks = re.findall(r"(?:^\t.*\n)+", "\n".join(lines) + "\n", re.M)
    names = (re.findall(r"^\t(\S+?)(?:\+0x\w+)? \(", stack, re.M) for stack in stacks)
    return Counter(";".join(reversed(stack)) for stack in names)


def read_by_perf(lab, *paths):
    stacks = Counter()
    for path in paths:
        text = "\n".join(perf_script(path, "-F", "ip,sym", "--no-inline", home=lab.home))
        stacks.update(";".join(reversed(re.findall(r"^\s+[0-9a-f]+ (\S+)", each, re.M))) for each in text.split("\n\n"))
    return stacks


def check_hot(stacks, way, least=20):
    hot = {stack: count for stack, count in stacks.items() if stack.split(";")[-1] == "hot"}
    assert sum(hot.values()) >= least, stacks
    assert [stack for stack in hot if not re.fullmatch(CHAINS[way], stack)] == []


def counts_of(lab, *paths):
    return json.loads(lab.read("check", "--json", "-i", *paths).stdout)["stacks"]


def record_in_time(lab, *command, options=()):
    """A recorder that a busy machine holds up rightly keeps dumps, so such a recording is made again."""

    def recorder_if_in_time():
        for earlier in lab.dir.glob("perf.data*"):
            earlier.unlink()
        with lab.data.open("wb") if "-o" in options else open(os.devnull, "wb") as out:
            recorder = lab.record(*DWARF, *options, "--", *command, stdout=out)
        return counts_of(lab, *sorted(lab.dir.glob("perf.data*")))["no_time"] == 0 and recorder

    return wait_until(recorder_if_in_time, "a recording with time for every stack")


@pytest.mark.parametrize("way", CHAINS)
def test_stacks_are_whole_for_perf_and_fastread_and_hold_no_stack_bytes(lab, way):
    record_in_time(lab, build(lab), way, 60)
    check_hot(read_by_perf(lab, lab.data), way)
    stacks = read_by_fastread(lab, lab.data)
    check_hot(stacks, way)
    assert SECRET not in lab.data.read_bytes() and not PerfData(lab.data).is_compressed
    below_spin = sum(count for stack, count in stacks.items() if "spin" in stack.split(";"))
    share = re.search(r"^ +([\d.]+)% .* spin$", perf_report(lab.data, "--children", "-g", "none"), re.M)[1]
    assert float(share) == pytest.approx(100 * below_spin / len(PerfData(lab.data).sample_table()), abs=0.01)


@pytest.mark.parametrize("flags", [("-fuse-ld=lld",), ("-static",), ("-g", "-fno-asynchronous-unwind-tables", "-gz")], ids=str)
def test_other_ways_of_linking(lab, flags):
    record_in_time(lab, build(lab, *flags), "callback", 60)
    check_hot(read_by_perf(lab, lab.data), "callback")
    assert SECRET not in lab.data.read_bytes()


@pytest.mark.parametrize("flags", [(), ("-fuse-ld=lld",)], ids=str)
def test_stacks_lead_out_of_the_vdso_and_the_plt(lab, flags):
    lab.record(*DWARF, "-F", 10000, "--", build(lab, *flags), "clock", 200)
    stacks = read_by_fastread(lab, lab.data)
    inner = [stack for stack in stacks if re.search(r"clock_gettime@plt|clock_gettime[^;]*;", stack)]
    assert inner and all(re.match(rf"{START};", stack) for stack in inner), stacks
    assert sum(count for stack, count in stacks.items() if ";reads_clock" in stack) > 0.95 * sum(stacks.values())


@pytest.mark.parametrize(
    "options", [("-z",), ("-B",), ("--switch-output=30ms",), ("--overwrite",), ("-o", "-"), ("-e", "faults/period=1/u")], ids=str
)
def test_every_kind_of_output_is_unwound(lab, options):
    record_in_time(lab, build(lab), "signal", 100, options=options)
    files = sorted(lab.dir.glob("perf.data*"))
    check_hot(read_by_perf(lab, *files), "signal")
    counts = counts_of(lab, *files)
    assert counts["whole"] >= 20 and counts["kept_dumps"] < counts["whole"] / 10


def test_the_limit_on_raw_size_counts_what_is_stored(lab):
    lab.record(*DWARF, "--switch-raw-size=64K", "--", build(lab), "callback", 400)
    sizes = [PerfData(path).note.raw_bytes for path in sorted(lab.dir.glob("perf.data.2*"))]
    assert len(sizes) > 1 and all(32 * 1024 < size <= 72 * 1024 for size in sizes[:-1]), sizes


@pytest.mark.parametrize("option", ["--no-unwind", "--user-regs"])
def test_dumps_are_kept_on_request_and_the_reader_unwinds_them(lab, option):
    lab.record(*DWARF, option, "--no-compress", "--", build(lab), "signal", 60)
    assert SECRET in lab.data.read_bytes()
    check_hot(read_by_fastread(lab, lab.data), "signal")
    check_hot(read_by_perf(lab, lab.data), "signal")


def test_the_reader_unwinds_perfs_own_recordings(lab):
    perf("record", "-q", *DWARF, "-o", lab.data, "--", build(lab), "callback", 60)
    check_hot(read_by_fastread(lab, lab.data), "callback")
    assert re.search(rf"^stacks;{CHAINS['callback']} \d+$", lab.read("report", "--folded").stdout, re.M)


def test_a_dump_that_is_too_small_is_told_of_with_the_remedy_everywhere(lab):
    recorder = record_in_time(lab, build(lab), "large", 60, options=("--call-graph=dwarf,8192", "--stats-json", "stats"))
    counts = counts_of(lab, lab.data)
    advice = f"{counts['cut']} stacks are deeper than the dump; use --call-graph dwarf,65528"
    assert counts["cut"] >= 20 and counts["advice"][0].startswith(advice)
    assert json.loads((lab.dir / "stats").read_text())["stacks"] == counts
    assert advice in recorder.stderr and advice in lab.read("report", "--folded").stderr
    assert f"{counts['whole']} of " in recorder.stderr and "# Stacks: " in lab.read("report").stdout
    assert {stack for stack in read_by_fastread(lab, lab.data) if stack.endswith(";hot")} == {"large;spin;hot"}


def test_code_without_rules_keeps_its_dump_and_gets_no_invented_frame(lab):
    recorder = record_in_time(lab, build(lab, "-fno-asynchronous-unwind-tables"), "callback", 60)
    counts = counts_of(lab, lab.data)
    assert counts["kept_dumps"] >= counts["no_rules"] >= 20 and "-fasynchronous-unwind-tables" in recorder.stderr
    assert {stack for stack in read_by_fastread(lab, lab.data) if stack.split(";")[-1] == "hot"} == {"hot"}


def test_the_reader_finds_rules_in_a_debug_file_that_the_recorder_does_not_read(lab):
    program = build(lab, "-g", "-fno-asynchronous-unwind-tables")
    lab.run("objcopy", "--only-keep-debug", program, "stacks.debug")
    lab.run("objcopy", "--strip-debug", "--add-gnu-debuglink=stacks.debug", program)
    lab.record(*DWARF, "--", program, "callback", 60)
    check_hot(read_by_fastread(lab, lab.data), "callback")


def test_a_zero_in_the_frame_pointers_register_is_not_taken_for_the_root(lab):
    require(platform.machine() == "x86_64", "x86-64")
    (lab.dir / "zero.c").write_text(
        "#include <string.h>\n#include <time.h>\nchar bytes[1 << 22]; volatile int sink;\n"
        'static clock_t end; __attribute__((noinline)) void clears(void) { for (end = clock() + 60000; clock() < end;)'
        ' { __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");'
        " memset(bytes, sink, sizeof(bytes)); } }\nint main(void) { clears(); return sink; }"
    )
    lab.run("gcc", "-g", "-O2", "-fno-asynchronous-unwind-tables", "-o", "zero", "zero.c")
    lab.run("objcopy", "--only-keep-debug", "zero", "zero.debug")
    lab.run("objcopy", "--strip-debug", "--add-gnu-debuglink=zero.debug", "zero")
    lab.record(*DWARF, "--", "./zero")
    inner = [stack for stack in read_by_fastread(lab, lab.data) if "clears;" in stack]
    assert inner and all(re.match(rf"{START};clears;", stack) for stack in inner), inner


@pytest.mark.root
def test_stacks_lead_out_of_the_call_that_starts_a_thread(lab):
    lab.record("-e", "cpu-clock", "--call-graph=dwarf", "-F", 10000, "--", build(lab), "threads", 200)
    cloning = Counter({stack: count for stack, count in read_by_fastread(lab, lab.data).items() if "clone" in stack})
    assert sum(count for stack, count in cloning.items() if ";starts_threads;" in stack) >= 20, cloning
    counts = counts_of(lab, lab.data)
    assert counts["no_rules"] <= counts["whole"] / 50, counts


def test_a_32_bit_process_keeps_its_dumps(lab):
    require(platform.machine() == "x86_64", "x86-64")
    (lab.dir / "narrow.c").write_text('void _start(void) { for (volatile int i = 0; i < 30000000; i++); __asm__("int $0x80" :: "a"(1), "b"(0)); }')
    lab.run("gcc", "-m32", "-nostdlib", "-static", "-o", "narrow", "narrow.c")
    lab.record(*DWARF, "--", "./narrow")
    counts = counts_of(lab, lab.data)
    assert counts["32_bit"] == counts["kept_dumps"] == PerfData(lab.data).note.samples > 0


@pytest.mark.root
def test_processes_of_a_millisecond_in_a_container(lab):
    build(lab)
    (lab.dir / "app").mkdir()
    script = "mount -t tmpfs none app && mv stacks app && for i in $(seq 100); do app/stacks callback 1; done"
    lab.record(*DWARF, "--", "unshare", "--mount", "sh", "-c", script)
    check_hot(read_by_perf(lab, lab.data), "callback")


@pytest.mark.root
def test_a_binary_that_was_deleted_before_the_recording(lab):
    program = hold(lab, build(lab), "callback", 60, "wait")
    (lab.dir / "stacks").unlink()
    recorder = lab.start(*DWARF, "-p", program.pid)
    program.go().wait()
    recorder.wait()
    check_hot(read_by_perf(lab, lab.data), "callback")


def is_checked_for_leaks(pid):
    with open(f"/proc/{pid}/status") as status:
        return "TracerPid:\t0\n" not in status.read()


@pytest.mark.root
def test_a_file_system_that_hangs_costs_dumps_and_no_sample(lab):
    program = hold(lab, build(lab), "callback", 60, "wait")
    with opening_hangs(lab.dir / "stacks"):
        recorder = lab.start("-N", *DWARF, "-p", program.pid)
        program.go().wait()
        if SANITIZED:  # The leak check waits for the stuck thread, which so goes on after all else has been freed.
            recorder.wait_for(lambda: is_checked_for_leaks(recorder.pid), "the end of main()")
        else:
            recorder.wait()
    assert recorder.wait() == 0 and ", 0 lost," in recorder.stderr
    assert counts_of(lab, lab.data)["kept_dumps"] >= 20
    check_hot(read_by_fastread(lab, lab.data), "callback")


def build_go(lab, source, flags):
    (lab.dir / "toy.go").write_text(source)
    lab.run("go", "build", f"-ldflags={flags}", "-o", "toy", "toy.go", env={"GOCACHE": lab.dir / "cache", "GOPROXY": "off"})


@pytest.mark.program("go")
@pytest.mark.parametrize("flags", ["", "-s -w"])
def test_go_with_and_without_its_rules(lab, flags):
    source = (
        "package main\nvar sink int\n"
        "//go:noinline\nfunc hot() { var a [16]int; for i := 0; i < 60000000; i++ { a[i&15] += i }; sink = a[sink&15] }\n"
        "//go:noinline\nfunc outer() { hot() }\nfunc main() { outer() }\n"
    )
    build_go(lab, source, flags)
    record_in_time(lab, "./toy")
    stacks = read_by_fastread(lab, lab.data)
    hot = Counter({re.sub(r"\.abi0", "", stack): count for stack, count in stacks.items() if stack.endswith("main.hot")})
    assert hot["runtime.goexit;runtime.main;main.main;main.outer;main.hot"] > max(0.95 * hot.total(), 20), stacks
    assert counts_of(lab, lab.data)["whole"] >= 0.95 * hot.total()


# Its main thread takes turns at the collector and the scheduler, which run on the thread's own stack. An earlier call has left
# a return address there, just where the rules of systemstack() look for one.
GO_COLLECTOR = """package main
import ("runtime"; "time")
type node struct{ next *node }
var list *node
func main() {
    runtime.GOMAXPROCS(1)
    for i := 0; i < 100000; i++ { list = &node{list} }
    for end := time.Now().Add(time.Second / 2); time.Now().Before(end); {
        runtime.GC()
        for i := 0; i < 5000; i++ { runtime.Gosched() }
    }
}
"""


@pytest.mark.program("go")
@pytest.mark.parametrize("flags", ["", "-s -w"])
def test_go_gets_no_false_caller_where_its_runtime_changes_stacks(lab, flags):
    def samples(pattern):
        return sum(count for stack, count in stacks.items() if re.search(pattern, stack.replace(".abi0", "")))

    build_go(lab, GO_COLLECTOR, flags)
    recorder = record_in_time(lab, "./toy")
    stacks, counts = read_by_fastread(lab, lab.data), counts_of(lab, lab.data)
    collecting, scheduling = samples(r"^runtime\.systemstack;"), samples(r"^runtime\.mcall;")
    assert collecting > 10 and scheduling > 10, stacks
    assert samples(r";runtime\.(systemstack|mcall|morestack);") == 0, stacks
    assert counts["cut"] >= collecting and counts["whole"] >= scheduling
    assert "For Go, whose runtime changes stacks, use -g" in recorder.stderr
    assert "-fasynchronous-unwind-tables" not in recorder.stderr

    lab.record("-e", "cpu-clock:u", "-g", "--", "./toy")
    stacks = read_by_fastread(lab, lab.data)
    assert samples(r"^runtime\.goexit;(.*;)?runtime\.systemstack;") > 0.9 * samples(r"runtime\.systemstack;") > 0, stacks


@pytest.mark.program("node")
def test_node_from_its_generated_code_to_the_root(lab):
    script = "function hot(n) { let s = 0; for (let i = 0; i < n; i++) s += i % 7; return s }"
    script += "function outer() { for (const end = Date.now() + 300; Date.now() < end;) hot(1e6) } outer()"
    recorder = lab.record(*DWARF, "--", "node", "--perf-basic-prof", "--no-turbo-inlining", "--interpreted-frames-native-stack", "-e", script + "; console.log(process.pid)")
    try:
        stacks = [line for line in lab.read("report", "--folded").stdout.splitlines() if re.search(r"hot [^;]*$", line)]
    finally:
        Path(f"/tmp/perf-{int(recorder.stdout)}.map").unlink()
    weight = {stack: int(stack.rpartition(" ")[2]) for stack in stacks}
    whole = sum(count for stack, count in weight.items() if re.search(r"node::Start.*outer ", stack))
    assert whole > 0.95 * sum(weight.values()) > 0


def test_broken_frame_pointers_are_answered_with_dwarf(lab):
    lab.record("-e", "cpu-clock:u", "-g", "--", build(lab), "callback", 60)
    assert "record with --call-graph dwarf" in lab.read("report", "--folded").stderr
    lab.record("-e", "cpu-clock:u", "-g", "--", lab.workload("spin"), 60)
    assert lab.read("report", "--folded").stderr == ""
