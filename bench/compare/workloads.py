"""What is recorded, and by whom."""

import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import baseline

ROOT = Path(__file__).resolve().parents[2]

STORM_THREADS = 2
STORM_CALLS = 10_000_000  # in each thread, as are the next four
ROTATION_CALLS = 2_500_000
LONG_CALLS = 25_000_000
STACK_WALKS = 60_000
PLAIN_STACK_WALKS = 150_000  # more, as default perf's stop has a large fixed cost, whose noise must not decide
FEW_MAPPINGS = 15_000  # four times as many still fit the usual vm.max_map_count
COMPILES = 24
PYTHON_ROUNDS = 80
CC1_RUNS = 6
FORMATTED_FILES = 400
SWITCHES = 200_000
IDLE_SECONDS = 5
RING_RECORDS = 20_000_000
READ_SAMPLES = 5_000_000
DAY_FILES = 288  # of five minutes each

DUMPS = "dumps"
FASTREC, BASELINE, PERF, TUNED, KERNEL, BARE = "fastrec", "baseline", "perf", "tuned", "kernel", "bare"
RINGSTRESS = "ringstress"
FASTREAD, PERF_TOOLS = "fastread", "perf's tools"
NO_RECORDERS = (RINGSTRESS, FASTREAD, PERF_TOOLS)  # which --recorders therefore never leaves out

# The flags of `perf record` that make each peer. Every recorder also gets the workload's own, and nothing else.
PERF_FLAGS: dict[str, list[str]] = {
    PERF: [],
    TUNED: ["-m", "16M", "--threads", "-z", "-B", "--no-bpf-event"],
    # A forward ring that nobody reads fills up, and the kernel then skips the writing. A backward one never does.
    KERNEL: ["--overwrite", "-B", "--no-bpf-event"],
}
RECORDERS = {
    FASTREC: "fastrec with its defaults",
    DUMPS: "fastrec --no-unwind, with dumps of the default size, to compare its unwinding with perf's",
    BASELINE: f"fastrec as of commit {baseline.NAME}, built from the history",
    PERF: "perf record with its defaults",
    TUNED: "perf record " + " ".join(PERF_FLAGS[TUNED]),
    KERNEL: "the kernel's own share: the events open on a ring that nobody reads",
    BARE: "no recording",
}

# Those for which the targets on CPU, slowdown and size hold, each with the perf that does the same job.
BUSY = {"storm": TUNED, "rotation": TUNED, "compile": TUNED, "callgraph-z": TUNED, "callgraph": PERF}
# Real programs without frame pointers, as the distribution builds them.
UNWOUND = ("python", "cc1", "clang-format")

# --exclude-perf hides only the main thread, so it would leave in the events of `perf record --threads`.
NOT_A_RECORDER = '!(COMM ~ "perf*") && !(COMM ~ "fastrec*") && !(COMM ~ "iou-wrk*")'


@dataclass(frozen=True)
class Recorded:
    """A program that prints a line when it is ready, starts at a line of input, and prints or exits when done."""

    name: str
    about: str
    flags: list[str]
    program: list[str]
    recorders: tuple[str, ...] = (FASTREC, TUNED, BASELINE)  # in every round
    once: tuple[str, ...] = (PERF, KERNEL, BARE)  # in the first round only
    fastrec_flags: tuple[str, ...] = ()  # also for the baseline
    attach: bool = False  # with -p; else -a
    steady: bool = True  # its steady CPU is measured, which takes an empty recording too
    hides_recorder: bool = False  # its filter must keep the recorder's own events out
    numbered_calls: int = 0  # in each thread, if it is the storm
    mappings: int = 0
    own_cgroup: bool = False  # -a is confined to it, so that nobody else's stacks are taken
    rotation_seconds: float = 0


@dataclass(frozen=True)
class Mappings:
    name: str
    about: str
    few: Recorded
    many: Recorded
    recorders: tuple[str, ...] = (FASTREC,)
    once: tuple[str, ...] = ()


@dataclass(frozen=True)
class Startup:
    name: str = "startup"
    about: str = "`-a -- true` from start to exit; perf runs with -B -N --no-bpf-event"
    recorders: tuple[str, ...] = (FASTREC, PERF)
    once: tuple[str, ...] = ()
    perf_flags: list[str] = field(default_factory=lambda: ["-B", "-N", "--no-bpf-event"])


@dataclass(frozen=True)
class Stress:
    name: str
    about: str
    flags: list[str]
    recorders: tuple[str, ...] = (RINGSTRESS,)
    once: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Reading:
    """A recording that is made once, and read in each round."""

    name: str
    about: str
    recorders: tuple[str, ...] = (FASTREAD,)
    once: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Report(Reading):
    recorded_by: str
    is_storm: bool  # else short processes
    samples: int
    recorders: tuple[str, ...] = (FASTREAD, PERF_TOOLS)


@dataclass(frozen=True, kw_only=True)
class Flame(Reading):
    samples: int
    once: tuple[str, ...] = (PERF_TOOLS,)  # they take minutes


@dataclass(frozen=True, kw_only=True)
class Window(Reading):
    files: int


Workload = Recorded | Mappings | Startup | Stress | Reading


def scaled(amount: int, scale: float) -> int:
    return max(1, round(amount * scale))


def storm(name: str, build: Path, calls: int) -> Recorded:
    return Recorded(
        name,
        f"{STORM_THREADS} threads make {calls:,} numbered lseek calls each, flat out",
        ["-e", "syscalls:sys_enter_lseek"],
        [str(build / "workloads/storm"), "-w", str(STORM_THREADS), str(calls)],
        numbered_calls=calls,
    )


def compiles(scale: float) -> Recorded:
    count = scaled(COMPILES, scale)
    sources = sorted(str(path) for folder in ("base", "sort", "io") for path in (ROOT / "src" / folder).rglob("*.c"))
    script = (
        'echo ready; read -r _; include=$1; shift; printf "%s\\0" "$@" | '
        'xargs -0 -n1 -P"$(nproc)" cc -O2 -g -D_GNU_SOURCE -DFASTREC_VERSION=__FILE__ -I"$include" -c -o /dev/null'
    )
    return Recorded(
        "compile",
        f"every system call and scheduler event over {count} parallel compiles, but for the recorder's own",
        ["-e", "raw_syscalls:*", "--filter", NOT_A_RECORDER, "-e", "sched:*", "--filter", NOT_A_RECORDER],
        ["sh", "-c", script, "sh", str(ROOT / "src"), *(sources[i % len(sources)] for i in range(count))],
        hides_recorder=True,
    )


def rotation(build: Path, scale: float) -> Recorded:
    calls = storm("rotation", build, scaled(ROTATION_CALLS, scale))
    about = f"{calls.about}, with USR2 each 100 ms. Tuned perf cannot rotate, and writes one recording"
    return replace(calls, about=about, rotation_seconds=0.1)


def sampled_stacks(build: Path, scale: float) -> list[Workload]:
    stacks = [str(build / "bench/stacks"), str(scaled(STACK_WALKS, scale))]
    longer = [stacks[0], str(scaled(PLAIN_STACK_WALKS, scale))]
    about, flags = "call chains at 25 kHz, of stacks that change", ["-g", "-F", "25000", "-e", "cpu-clock"]
    plain = Recorded("callgraph", f"{about}; plain files", flags, longer, (FASTREC, PERF), (BARE,), own_cgroup=True)
    packed = Recorded("callgraph-z", f"{about}; fastrec has -z", flags, stacks, once=(KERNEL, BARE), own_cgroup=True)
    return [replace(packed, fastrec_flags=("-z",)), plain]


def unwound(name: str, about: str, command: list[str], runs: int = 1) -> Recorded:
    script = 'echo ready; read -r _; for _ in $(seq "$0"); do "$@" >/dev/null || exit; done; echo done; read -r _ || :'
    return Recorded(
        name,
        f"{about}, at 10 kHz with each recorder's default size of dumps; fastrec has -z",
        ["--call-graph", "dwarf", "-F", "10000"],
        ["sh", "-c", script, str(runs), *command],
        recorders=(FASTREC, TUNED),
        once=(DUMPS, BARE),
        fastrec_flags=("-z",),
        attach=True,
    )


def unwound_programs(scale: float) -> list[Workload]:
    python = ["/usr/bin/python3", str(ROOT / "bench/helpers/python_work.py"), str(scaled(PYTHON_ROUNDS, scale))]
    compiler = ["/usr/bin/gcc", "-O2", "-g", "-D_GNU_SOURCE", f"-I{ROOT / 'src'}", "-S", "-o", "-"]
    sources = sorted(str(path) for path in (ROOT / "src").rglob("*.c"))
    formatted = [sources[i % len(sources)] for i in range(scaled(FORMATTED_FILES, scale))]
    build = compiles(scale)
    return [
        unwound("python", "python3 parses and compiles", python),
        unwound("cc1", "gcc compiles", [*compiler, str(ROOT / "src/io/compress/matcher.c")], scaled(CC1_RUNS, scale)),
        unwound("clang-format", "clang-format, a C++ program, lays out C", ["clang-format", *formatted]),
        Recorded(
            "build",
            f"`-F 999 --call-graph dwarf` on every CPU, over {scaled(COMPILES, scale)} parallel compiles",
            ["-F", "999", "--call-graph", "dwarf", "-e", "cpu-clock"],
            build.program,
            recorders=(FASTREC,),
            once=(),
            steady=False,
            own_cgroup=True,
        ),
    ]


def waits(name: str, stacks: str, build: Path, scale: float) -> Recorded:
    switches = scaled(SWITCHES, scale)
    script = 'echo ready; read -r _; "$@" || exit; read -r _ || :'  # it stays, or the recorder would end with it
    return Recorded(
        name,
        f"--off-cpu with {stacks} stacks, as two threads on one CPU hand over to each other {switches:,} times",
        ["--off-cpu", "--call-graph", stacks],
        ["sh", "-c", script, "sh", str(build / "workloads/switcher"), "-r", "0", str(switches)],
        recorders=(FASTREC, BARE),
        once=(),
        attach=True,
        steady=False,
    )


def idle(scale: float) -> Recorded:
    wait = f"import time; print('ready', flush=True); input(); time.sleep({IDLE_SECONDS * scale}); print('done')"
    about = f"an idle machine for {IDLE_SECONDS * scale:g} s"
    flags = ["-F", "99", "-g", "--kernel-callchains"]
    return Recorded("idle", about, flags, [sys.executable, "-uc", wait], (FASTREC,), (PERF,), steady=False)


def mappings(build: Path, scale: float) -> Mappings:
    def recorded(count: int) -> Recorded:
        # Samples of user space only: loading the kernel's symbols would hide how the cost of reading grows.
        program = [str(build / "bench/mappings"), str(count)]
        return Recorded("mappings", "", ["-e", "cpu-clock:u"], program, attach=True, mappings=count)

    few = scaled(FEW_MAPPINGS, min(scale, 1))
    about = f"the CPU to record, and for `fastread report`, as one process makes {few:,} or {4 * few:,} mappings"
    return Mappings("mappings", about, recorded(few), recorded(4 * few))


def recorded_workloads(build: Path, scale: float) -> list[Workload]:
    return [
        storm("storm", build, scaled(STORM_CALLS, scale)),
        rotation(build, scale),
        compiles(scale),
        *sampled_stacks(build, scale),
        *unwound_programs(scale),
        waits("waits", "fp", build, scale),
        waits("waits-dwarf", "dwarf", build, scale),
        idle(scale),
        replace(storm("long", build, scaled(LONG_CALLS, scale)), recorders=(), once=(FASTREC,)),
        mappings(build, scale),
    ]


def stress_workloads(scale: float) -> list[Workload]:
    def stress(name: str, about: str, flags: str, records: int = RING_RECORDS) -> Stress:
        return Stress(name, about, [*flags.split(), "--records", str(scaled(records, scale))])

    def with_baseline(workload: Stress) -> Stress:
        return replace(workload, recorders=(RINGSTRESS, BASELINE))

    zstd = "the pipeline's CPU over that of zstd level 1 alone, on 96-byte system calls"
    heap = "the CPU of one heap over that of the merge alone, on interleaved 96-byte records"
    quiet = "the pipeline's CPU with 255 of 256 rings idle over that with 1 ring"
    return [
        with_baseline(stress("pipeline8", f"8 rings: {zstd}", "--compare zstd --rings 8", RING_RECORDS // 2)),
        with_baseline(stress("pipeline256", f"256 rings: {zstd}", "--compare zstd --rings 256")),
        stress("merge8", f"8 rings: {heap}", "--compare heap --rings 8", RING_RECORDS // 4),
        stress("merge256", f"256 rings: {heap}", "--compare heap --rings 256", RING_RECORDS // 4),
        stress("idle256", quiet, "--compare idle --rings 256 --idle 255", RING_RECORDS // 2),
    ]


def reading_workloads(scale: float) -> list[Workload]:
    samples, files = scaled(READ_SAMPLES, scale), max(scaled(DAY_FILES, scale), 3)

    def report(name: str, recorder: str, is_storm: bool) -> Report:
        what = "a system-call storm" if is_storm else "short processes with call chains"
        about = f"`report` of {what}, recorded by {recorder}"
        return Report(name=name, about=about, recorded_by=recorder, is_storm=is_storm, samples=samples)

    flame = "a flame graph of gofmt at 25 kHz, against `perf script` and flamegraph.pl"
    window = f"`report` of a fifth of one of {files} rotated files, given all or that one"
    return [
        report("report", FASTREC, is_storm=True),
        report("report-g", FASTREC, is_storm=False),
        report("report-perf", PERF, is_storm=True),
        report("report-g-perf", PERF, is_storm=False),
        Flame(name="flame", about=flame, samples=samples),
        Window(name="window", about=window, files=files),
    ]


def all_workloads(build: Path, scale: float) -> list[Workload]:
    return [*recorded_workloads(build, scale), Startup(), *stress_workloads(scale), *reading_workloads(scale)]
