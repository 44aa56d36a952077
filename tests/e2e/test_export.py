"""fastread export, judged by `go tool pprof` and `perf script`, and on recordings whose contents are known."""

import gzip
import json
import os
import re
from collections import Counter

import pytest

from harness import perf_script
from made_up import CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_USER_DEFERRED, KERNEL, NO_PID, PERIOD, MadeUp, MadeUpRotated
from pprof import Pprof

TEXT = 0xFFFFFFFF81000000
A, B = 0x1000, 0x2000
BOOT_SECONDS = 1_700_000_000
INLINING = """\
static inline __attribute__((always_inline)) void inner(volatile int *counter) { while (++*counter < 60000000); }
__attribute__((noinline)) void outer(void) { volatile int counter[64] = { 0 }; inner(counter); }
int main(void) { outer(); return 0; }
"""


def named(made):
    made.map(NO_PID, TEXT, 0x1000, "[kernel.kallsyms]_text")
    for pid in (7, 8):
        made.comm(pid, f"p{pid}")
        made.map(pid, A - 0x800, 0x1000, "/no/a", offset=0x5000, build_id=b"\xab" * 20)
        made.map(pid, B - 0x800, 0x1000, "/no/b")
    return made


def as_pprof(lab, *args):
    lab.read("export", "-o", "out.pb.gz", *args)
    return Pprof((lab.dir / "out.pb.gz").read_bytes())


def as_script(lab, *args):
    return lab.read("export", "--format", "script", *args).stdout


def go_pprof(lab, *args):
    done = lab.run("go", "tool", "pprof", *args, "out.pb.gz", env={"GOCACHE": lab.home / "go"}, timeout=300)
    return done.stdout


def top(lab, column, *args):
    """From each function to its own value, and from None to the total."""
    text = go_pprof(lab, "-top", "-unit=ns", "-nodefraction=0", f"-sample_index={column}", *args)
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +\S+ +\S+% +(.*?)(?: \(inline\))?$", text, re.M)
    total = int(re.search(r"accounting for (\d+)", text)[1])
    return {None: total, **{name: int(value) for value, name in rows if int(value)}}


def reported(lab, *args):
    return json.loads(lab.read("report", "--json", "-s", "sym", *args).stdout)["events"]


def entries(text):
    """Each sample's first line and frames, without the spaces that align them."""
    return [[" ".join(line.split()) for line in entry.splitlines()] for entry in text.split("\n\n") if entry.strip()]


def record_inlining(lab, *more_flags):
    (lab.dir / "inlining.c").write_text(INLINING)
    flags = ["-O1", "-g", "-fno-omit-frame-pointer", "-Wl,--build-id=0x" + "cd" * 20]
    lab.run("gcc", *flags, *more_flags, "-o", "inlining", "inlining.c")
    lab.record("-N", "-e", "cpu-clock:u", "-g", "--", "./inlining")


@pytest.mark.program("go")
def test_pprof_shows_our_totals_lines_and_inlined_frames(lab):
    record_inlining(lab)
    profile = as_pprof(lab)
    (event,) = reported(lab, "--inline")
    assert profile.types == [("samples", "count"), ("cpu", "nanoseconds")] and profile.default_type == "cpu"
    for column, key in (("samples", "samples"), ("cpu", "period")):
        shown = top(lab, column)
        assert shown[None] == sum(row[key] for row in event["rows"])
        assert shown["inner"] == next(row[key] for row in event["rows"] if row["sym"] == "inner") > shown[None] / 2

    program, source = profile.mappings[1], str(lab.dir / "inlining.c")
    assert (program.file, program.build_id) == (str(lab.dir / "inlining"), "cd" * 20)
    hottest = max(profile.samples, key=lambda sample: sample.values[0])
    assert hottest.locations[0].frames == [("inner", source, 1), ("outer", source, 2)]
    assert hottest.locations[1].frames == [("main", source, 3)]
    assert top(lab, "samples", f"-tagfocus=pid={hottest.labels['pid']}")["inner"] > 0
    assert re.search(r" inner\+0x\w+ \(inlined\)\n.* outer\+0x", as_script(lab, "--inline"))


def test_pprof_has_the_same_addresses_without_the_binary(lab):
    def places(profile):
        leaves = (sample.locations[0] for sample in profile.samples)
        return {leaf.address - leaf.mapping.start for leaf in leaves if leaf.mapping == profile.mappings[1]}

    record_inlining(lab, "-no-pie")
    known = places(as_pprof(lab))
    (offset,) = re.findall(r"<outer> \(File Offset: (\w+)\):", lab.run("objdump", "-dF", "inlining").stdout)
    assert any(0 <= place - int(offset, 16) < 128 for place in known)
    (lab.dir / "inlining").unlink()
    profile = as_pprof(lab)
    assert places(profile) == known and any(stack.endswith("[inlining]") for stack in profile.stacks())


@pytest.mark.root
@pytest.mark.program("go")
def test_pprof_keeps_waits_and_other_events_apart(lab):
    lab.record("-e", "cpu-clock,page-faults", "--off-cpu", "-g", "--", lab.workload("waiter"), 100)
    units = dict(as_pprof(lab).types)
    assert [units[name] for name in ("cpu", "offcpu", "page_faults")] == ["nanoseconds", "nanoseconds", "count"]
    for event, column in zip(reported(lab), ("cpu", "page_faults", "offcpu"), strict=True):
        assert top(lab, column)[None] == sum(row["period"] for row in event["rows"])
        assert top(lab, f"{column}_samples")[None] == event["samples"]


def test_pprof_has_labels_dates_and_offsets(lab):
    made = named(MadeUpRotated(0, 5, BOOT_SECONDS, fields=PERIOD))
    made.comm(8, b"a\nb\xff")
    made.sample(7, A, chain=[CONTEXT_USER, A, B], period=10, time=2 * 10**9)
    made.sample(7, A, chain=[CONTEXT_USER, A, B], period=20, time=3 * 10**9)
    made.sample(8, TEXT, KERNEL, period=2**64 - 40, time=5 * 10**9)
    made.now = 5 * 10**9
    profile = as_pprof(lab, made.write(lab.data, is_last=True))
    assert (profile.time_ns, profile.duration_ns) == ((BOOT_SECONDS + 2) * 10**9, 3 * 10**9)
    assert profile.stacks() == {"[b];[a]": 30, "[kernel.kallsyms]": 2**63 - 1}
    user, kernel = profile.samples
    assert user.labels == {"comm": "p7", "process": "p7", "pid": 7, "tid": 7} and user.values == [2, 30]
    assert kernel.labels["comm"] == r"a\nb\xff" and kernel.locations[0].address == TEXT
    leaf = user.locations[0]
    assert (leaf.mapping.file, leaf.mapping.build_id, leaf.address - leaf.mapping.start) == ("/no/a", "ab" * 20, 0x5800)


def test_pprof_of_files_with_and_without_dates_lasts_as_long_as_they_do(lab):
    for name, made in (("dated", MadeUpRotated(0, 5, BOOT_SECONDS)), ("undated", MadeUp())):
        made.now = 2 * 10**9
        named(made).sample(7, A)
        made.now = 3 * 10**9
        made.sample(7, A)
        made.write(lab.dir / name)
    profile = as_pprof(lab, "dated", "undated")
    assert (profile.time_ns, round(profile.duration_ns / 1e9)) == (0, 2)


def test_two_clocks_are_not_both_cpu_time(lab):
    made = named(MadeUp(events=2, fields=PERIOD))
    made.sample(7, A, period=3)
    made.sample(7, B, period=4, event=1)
    profile = as_pprof(lab, made.write(lab.data))
    assert [name for name, _ in profile.types] == ["cpu_samples", "cpu", "task_clock_samples", "task_clock"]
    assert [sample.values for sample in profile.samples] == [[1, 3, 0, 0], [0, 0, 1, 4]] and profile.time_ns == 0


def test_too_many_events_for_pprof_are_refused(lab):
    made = MadeUp(kind=4, events=1025)
    for event in range(1025):
        made.sample(7, A, event=event)
    assert "more than 1024 events" in lab.read("export", made.write(lab.data), "-o", "x.pprof", status=1).stderr
    assert os.listdir(lab.dir) == ["perf.data"]


def without_frame_addresses(samples):
    """Some versions of perf print the offset in the file there."""
    return [[heading, *(frame.split(" ", 1)[1] for frame in frames)] for heading, *frames in samples]


def test_the_script_is_perfs(lab):
    lab.record("-e", "cpu-clock:u", "-g", "--sample-cpu", "--", lab.workload("spin"), 100)
    ours = without_frame_addresses(entries(as_script(lab)))
    perfs = without_frame_addresses(entries("\n".join(perf_script(lab.data, "-F", "+pid", "--no-inline"))))
    assert len(ours) == reported(lab)[0]["samples"]

    def of_the_program(samples):
        """The two choose differently among libc's aliases, and name stubs differently."""
        return [[line if re.search(r":$|^(spin_|main)", line) else "other" for line in each] for each in samples]

    assert of_the_program(ours) == of_the_program(perfs)
    assert any(sample[1].startswith("spin_hot+0x") and len(sample) > 3 for sample in ours)


@pytest.mark.tracefs
def test_a_tracepoint_has_perfs_fields(lab):
    lab.record("-e", "raw_syscalls:sys_enter", "-g", "--", lab.workload("calls"))
    perfs = [" ".join(line.split()) for line in perf_script(lab.data, "-F", "+pid", "--hide-call-graph")]
    ours = [heading for heading, *_ in entries(as_script(lab))]
    assert ours == perfs and any(f"({987654:x}, " in heading for heading in ours)


def test_the_script_has_the_stacks_of_kept_dumps(lab):
    lab.record("-e", "cpu-clock:u", "--call-graph", "dwarf", "--no-unwind", "--", lab.workload("spin"), 50)
    samples = entries(as_script(lab))
    ours = Counter(len(frames) for _, *frames in samples if " spin_hot+" in frames[0] and " main+" in str(frames))
    folded = Counter()
    for stack, count in re.findall(r"^(.*;main;.*spin_hot) (\d+)$", lab.read("report", "--folded").stdout, re.M):
        folded[stack.count(";")] += int(count)
    assert ours == folded and ours


def test_the_script_joins_deferred_frames(lab):
    made = named(MadeUp(fields=PERIOD))
    made.sample(7, TEXT, KERNEL, [CONTEXT_KERNEL, TEXT, CONTEXT_USER_DEFERRED, 100], period=1)
    made.sample(8, B, chain=[CONTEXT_USER_DEFERRED, 200], period=2)
    made.deferred_frames(7, 100, [A, B])
    made.deferred_frames(8, 200, [B, A])
    made.sample(8, A, chain=[CONTEXT_USER_DEFERRED, 201], period=4)  # the recording ends first
    a, b = "1000 [unknown] (/no/a)", "2000 [unknown] (/no/b)"
    assert entries(as_script(lab, made.write(lab.data))) == [
        ["p7 7/7 [000] 0.000001: 1 cpu-clock:", f"{TEXT:x} [unknown] ([kernel.kallsyms])", a, b],
        ["p8 8/8 [000] 0.000001: 2 cpu-clock:", b, a],
        ["p8 8/8 [000] 0.000001: 4 cpu-clock:", a],
    ]


@pytest.mark.parametrize(
    "name, shown", [(b"a\n\nb\x1b", r"a\n\nb\x1b"), ("#x", r"\x23x"), (" x", r"\x20x"), ("{", r"\x7b"), ("x y", "x y")]
)
def test_names_cannot_break_the_script(lab, name, shown):
    made = MadeUp()
    made.comm(7, name)
    made.map(7, 0, B, "/no/a b\n\nc")
    made.sample(7, A)
    ((heading, frame),) = entries(as_script(lab, made.write(lab.data)))
    assert heading.startswith(f"{shown} 7/7 ") and frame == r"1000 [unknown] (/no/a\x20b\n\nc)"


def two_processes(lab):
    made = named(MadeUp())
    made.sample(7, A)
    made.sample(8, B)
    return made.write(lab.data)


def test_both_formats_obey_the_selection(lab):
    two_processes(lab)
    assert as_pprof(lab, "--pid", 8).stacks() == {"[b]": 1}
    assert [heading.split()[0] for heading, _ in entries(as_script(lab, "--pid", 8))] == ["p8"]
    before = (lab.dir / "out.pb.gz").read_bytes()
    assert "no samples" in lab.read("export", "--pid", 9, "-o", "out.pb.gz", status=1).stderr
    assert (lab.dir / "out.pb.gz").read_bytes() == before


def test_the_name_chooses_the_format(lab):
    two_processes(lab)
    text = as_script(lab).encode()
    piped = lab.read("export", "--format", " PProf").stdout_path.read_bytes()
    assert Pprof(piped).stacks() == {"[a]": 1, "[b]": 1}
    for _ in range(2):  # the second time, each replaces its own file
        for name, expected in (("a.pprof", piped), ("A.PB.GZ", piped), ("a.txt", text)):
            lab.read("export", "-o", name)
            assert (lab.dir / name).read_bytes() == expected
        lab.read("export", "-o", "a.txt.gz")
        assert gzip.decompress((lab.dir / "a.txt.gz").read_bytes()) == text
    for args in ((), ("-o", "a.out"), ("--format", "svg")):
        assert "--format pprof or script" in lab.read("export", *args, status=2).stderr


def test_nothing_is_harmed(lab):
    recording = two_processes(lab).read_bytes()
    lab.read("pack", "-o", "run.tar.gz")
    for name in ("perf.data", "run.tar.gz"):
        assert name in lab.read("export", "--format", "pprof", "-o", name, status=1).stderr
    assert lab.data.read_bytes() == recording and "p7" in as_script(lab, "run.tar.gz")

    outer, terminal = os.openpty()
    with open(outer, "rb"), open(terminal, "wb") as screen, open("/dev/full", "wb") as full:
        assert "a terminal" in lab.read("export", "--format", "pprof", stdout=screen, status=2).stderr
        assert "No space left" in lab.read("export", "--format", "script", stdout=full, status=1).stderr
