"""What is recorded, and by whom."""

import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

STORM_THREADS = 2
STORM_CALLS = 2_500_000  # in each thread
STACK_WALKS = 100_000  # in each thread
COMPILES = 24
IDLE_SECONDS = 5
RING_RECORDS = 20_000_000

FASTREC, PERF, TUNED, PERF_Z, KERNEL, BARE = "fastrec", "perf", "tuned", "perf-z", "kernel", "bare"
RINGSTRESS = "ringstress"

# The flags of `perf record` that make each peer. Every recorder also gets the workload's own, and nothing else.
PERF_FLAGS: dict[str, list[str]] = {
    PERF: [],
    TUNED: ["-m", "16M", "--threads", "-z", "-B", "--no-bpf-event"],
    PERF_Z: ["-z"],
    # A forward ring that nobody reads fills up, and the kernel then skips the writing. A backward one never does.
    KERNEL: ["--overwrite", "-B", "--no-bpf-event"],
}
RECORDERS = {
    FASTREC: "fastrec with its defaults",
    PERF: "perf record with its defaults",
    TUNED: "perf record " + " ".join(PERF_FLAGS[TUNED]),
    PERF_Z: "perf record -z, for the size; first round only",
    KERNEL: "the kernel's own share: the events open on a ring that nobody reads",
    BARE: "no recording",
}


@dataclass(frozen=True)
class Recorded:
    """A program that prints a line when it is ready, starts at a line of input, and prints or exits when done."""

    name: str
    about: str
    flags: list[str]
    program: list[str]
    recorders: tuple[str, ...] = tuple(RECORDERS)
    attach: bool = False  # with -p; else -a
    numbered_calls: int = 0  # in each thread, if it is the storm
    rotation_seconds: float = 0
    once: bool = False


@dataclass(frozen=True)
class Startup:
    name: str = "startup"
    about: str = "`-a -- true` from start to exit; perf runs with -B -N --no-bpf-event"
    recorders: tuple[str, ...] = (FASTREC, PERF)
    once: bool = False
    perf_flags: list[str] = field(default_factory=lambda: ["-B", "-N", "--no-bpf-event"])


@dataclass(frozen=True)
class Stress:
    name: str
    about: str
    flags: list[str]
    recorders: tuple[str, ...] = (RINGSTRESS,)
    once: bool = False


Workload = Recorded | Startup | Stress

# Those for which the targets on CPU, slowdown and size hold.
BUSY = ("storm", "compile", "callgraph", "dwarf", "rotation")


def scaled(amount: int, scale: float) -> int:
    return max(1, round(amount * scale))


def storm(build: Path, scale: float) -> Recorded:
    calls = scaled(STORM_CALLS, scale)
    return Recorded(
        "storm",
        f"{STORM_THREADS} threads make {calls:,} numbered lseek calls each, flat out",
        ["-e", "syscalls:sys_enter_lseek"],
        [str(build / "workloads/storm"), "-w", str(STORM_THREADS), str(calls)],
        numbered_calls=calls,
    )


def compiles(scale: float) -> Recorded:
    count = scaled(COMPILES, scale)
    sources = sorted(str(path) for folder in ("base", "sort", "io") for path in (ROOT / "src" / folder).glob("*.c"))
    script = (
        'echo ready; read -r _; include=$1; shift; printf "%s\\0" "$@" | '
        'xargs -0 -n1 -P"$(nproc)" cc -O2 -g -D_GNU_SOURCE -I"$include" -c -o /dev/null'
    )
    return Recorded(
        "compile",
        f"every system call and scheduler event over {count} parallel compiles",
        ["-e", "raw_syscalls:*", "-e", "sched:*"],
        ["sh", "-c", script, "sh", str(ROOT / "src"), *(sources[i % len(sources)] for i in range(count))],
    )


def recorded_workloads(build: Path, scale: float) -> list[Workload]:
    stacks = [str(build / "bench/stacks"), str(scaled(STACK_WALKS, scale))]
    wait = f"import time; print('ready', flush=True); input(); time.sleep({IDLE_SECONDS * scale}); print('done')"
    return [
        storm(build, scale),
        compiles(scale),
        Recorded("callgraph", "call chains at 25 kHz, of stacks that change", ["-g", "-F", "25000"], stacks),
        Recorded(
            "dwarf",
            "16 KiB stack dumps at 20 kHz, of stacks that change; only that process",
            ["--call-graph", "dwarf,16384", "-F", "20000"],
            stacks,
            attach=True,
        ),
        replace(
            storm(build, scale),
            name="rotation",
            about="the storm, with USR2 each 100 ms for fastrec and default perf. "
            "Tuned perf cannot rotate: it and perf -z write one recording",
            rotation_seconds=0.1,
        ),
        Recorded(
            "idle",
            f"an idle machine for {IDLE_SECONDS * scale:g} s",
            ["-F", "99", "-g"],
            [sys.executable, "-uc", wait],
            (FASTREC, PERF, TUNED),
        ),
        replace(storm(build, 10 * scale), name="storm10", recorders=(FASTREC,), once=True),
    ]


def stress_workloads(scale: float) -> list[Workload]:
    def stress(name: str, about: str, flags: str, records: int = RING_RECORDS) -> Stress:
        return Stress(name, about, [*flags.split(), "--records", str(scaled(records, scale))])

    zstd = "the pipeline's CPU over that of zstd level 1 alone, on 96-byte system calls"
    heap = "the CPU of one heap over that of the merge alone, on interleaved 96-byte records"
    idle = "the pipeline's CPU with 255 of 256 rings idle over that with 1 ring"
    return [
        stress("pipeline8", f"8 rings: {zstd}", "--compare zstd --rings 8", RING_RECORDS // 2),
        stress("pipeline256", f"256 rings: {zstd}", "--compare zstd --rings 256"),
        stress("merge8", f"8 rings: {heap}", "--compare heap --rings 8", RING_RECORDS // 4),
        stress("merge256", f"256 rings: {heap}", "--compare heap --rings 256", RING_RECORDS // 4),
        stress("idle256", idle, "--compare idle --rings 256 --idle 255", RING_RECORDS // 2),
    ]


def all_workloads(build: Path, scale: float) -> list[Workload]:
    return [*recorded_workloads(build, scale), Startup(), *stress_workloads(scale)]
