"""One run of one workload under one recorder."""

import json
import os
import select
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import probes
from probes import MIB, PATIENCE_SECONDS, Failure
from workloads import (
    BARE,
    BUSY,
    FASTREC,
    KERNEL,
    PERF,
    PERF_FLAGS,
    PERF_Z,
    STORM_THREADS,
    Recorded,
    Startup,
    Stress,
    Workload,
)

Figures = dict[str, float]
Process = subprocess.Popen[bytes]

SETTLE_SECONDS = 0.2  # for work that a recorder does just after it says that it is ready
READY_SECONDS = 30
STARTUP_REPEATS = 3


@dataclass(frozen=True)
class Site:
    build: Path
    scratch: Path

    @property
    def output(self) -> Path:
        return self.scratch / "output"

    @property
    def log(self) -> Path:
        return self.scratch / "log"


@contextmanager
def running(site: Site, argv: list[str], **options: Any) -> Iterator[Process]:
    """If the block leaves the process unfinished, it is killed with its children."""
    # perf's settings and its cache of binaries are in HOME.
    env = {**os.environ, "HOME": str(site.scratch), "TMPDIR": str(site.scratch), "DEBUGINFOD_URLS": ""}
    with site.log.open("ab") as log:
        options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **options}
        with subprocess.Popen(argv, bufsize=0, cwd=site.output, env=env, start_new_session=True, **options) as process:
            try:
                yield process
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)


def check_status(process: Process, *allowed: int) -> None:
    if process.wait() not in allowed:
        raise Failure(f"{process.args!r} ended with status {process.returncode}")


def run_for_json(site: Site, argv: list[str]) -> Figures:
    with running(site, argv, stdout=subprocess.PIPE) as process:
        text = process.communicate()[0]
        check_status(process, 0)
    return {name: float(value) for name, value in json.loads(text).items()}


def await_line(source: IO[bytes] | None, what: str) -> None:
    assert source
    if not select.select([source], [], [], READY_SECONDS)[0] or not source.readline():
        raise Failure(f"{what} did not get ready")


def recorder_command(site: Site, recorder: str, perf_flags: list[str]) -> list[str]:
    return [str(site.build / "fastrec")] if recorder == FASTREC else ["perf", "record", *perf_flags]


def rotates(workload: Recorded, recorder: str) -> bool:
    return workload.rotation_seconds > 0 and recorder in (FASTREC, PERF)


def workload_flags(workload: Recorded, recorder: str, pid: str) -> list[str]:
    target = ["-p", pid] if workload.attach else ["-a"]
    return [*target, *workload.flags, *(["--switch-output"] if rotates(workload, recorder) else [])]


@contextmanager
def recording(site: Site, recorder: str, argv: list[str]) -> Iterator[Process]:
    """Starts a recorder, and waits until it records, which is when it answers on its control pipe."""
    # perf reads commands only when its rings are empty, and they never are once it traces its own writes.
    flags, command = ([], b"ping\n") if recorder == FASTREC else (["-D", "-1"], b"enable\n")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(site, [*argv, *flags, "--control", "fd:0,1", "-o", "perf.data"], **pipes) as process:
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.write(command)
        await_line(process.stdout, " ".join(argv))
        time.sleep(SETTLE_SECONDS)
        yield process


def work(program: Process, rotated: Process | None = None, period_seconds: float = PATIENCE_SECONDS) -> float:
    """Lets the program run, and returns how long it took."""
    assert program.stdin
    start = time.monotonic()
    due = start + period_seconds
    program.stdin.write(b"\n")
    while not select.select([program.stdout], [], [], max(0, due - time.monotonic()))[0]:
        if not rotated or due - start > PATIENCE_SECONDS:
            raise Failure("the workload does not end")
        os.kill(rotated.pid, signal.SIGUSR2)
        due += period_seconds
    return time.monotonic() - start


def split_by_thread(recording: Path) -> Iterator[Path]:
    """Tuned perf's folder, as one for each of its streams: one whose end is cut must not hide the next."""
    if not recording.is_dir():
        yield recording
    for stream in sorted(recording.glob("data.*")):
        folder = recording.with_name(stream.name)
        folder.mkdir()
        (folder / "data").symlink_to(recording / "data")
        (folder / "data.0").symlink_to(stream)
        yield folder


def count_events(site: Site, workload: Recorded, pid: int) -> Figures:
    size = sum(path.stat().st_size for path in site.output.rglob("*") if path.is_file())
    recordings = sorted(site.output.iterdir())
    parts = [str(part) for recording in recordings for part in split_by_thread(recording)]
    counts = run_for_json(site, [str(site.build / "bench/count"), str(pid), str(workload.numbered_calls), *parts])
    if not counts["samples"] and workload.name in BUSY:
        raise Failure("the recording holds no sample")
    if workload.numbered_calls:
        events = float(STORM_THREADS * workload.numbered_calls)
        missing = events - counts["numbered"]
    else:
        events, missing = counts["samples"] + counts["lost"], counts["lost"]
    return {
        "events": events,
        "missing": missing,
        "files": len(recordings),
        "bytes": size,
        "bytes_per_event": size / max(events - missing, 1),
    }


def record(site: Site, workload: Recorded, recorder: str, program: Process) -> Figures:
    argv = recorder_command(site, recorder, PERF_FLAGS.get(recorder, []))
    with recording(site, recorder, argv + workload_flags(workload, recorder, str(program.pid))) as process:
        cpu_before = probes.cpu_seconds(process.pid)
        seconds = work(program, process, workload.rotation_seconds) if rotates(workload, recorder) else work(program)
        steady_cpu = probes.cpu_seconds(process.pid) - cpu_before
        rings = probes.ring_memory(process.pid)
        ending = probes.interrupt(process, site.output)
        check_status(process, 0, -signal.SIGINT, 128 + signal.SIGINT)
    if recorder == KERNEL:
        return {"workload_s": seconds}

    figures = count_events(site, workload, program.pid)
    events = max(figures["events"], 1)
    own_bytes = ending.peak_resident_bytes - rings.resident_bytes
    return {
        **figures,
        "cpu_ns": ending.cpu_seconds * 1e9 / events,
        "steady_cpu_ns": steady_cpu * 1e9 / events,
        "core_percent": 100 * steady_cpu / seconds,
        "workload_s": seconds,
        "memory_mib": (own_bytes + rings.mapped_bytes) / MIB,
        "own_memory_mib": own_bytes / MIB,
        "finish_ms": ending.finish_seconds * 1e3,
        "stop_ms": ending.exit_seconds * 1e3,
    }


def run_recorded(site: Site, workload: Recorded, recorder: str) -> Figures:
    """The workload is never the recorder's child, so neither is charged with the other's CPU time."""
    with running(site, workload.program, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        await_line(program.stdout, workload.name)
        figures = {"workload_s": work(program)} if recorder == BARE else record(site, workload, recorder, program)
        program.communicate()
        check_status(program, 0)
    return figures


def run_startup(site: Site, workload: Startup, recorder: str) -> Figures:
    argv = [*recorder_command(site, recorder, workload.perf_flags), "-a", "--", "true"]
    times_ms = []
    for _ in range(STARTUP_REPEATS):
        start = time.monotonic()
        with running(site, argv) as process:
            check_status(process, 0)
            times_ms.append((time.monotonic() - start) * 1e3)
        (site.output / "perf.data").unlink()
    return {"elapsed_ms": statistics.median(times_ms)}


def describe(workload: Workload, recorder: str) -> str:
    """The command, without what the harness adds to learn that it is ready."""
    if isinstance(workload, Stress):
        return " ".join(["ringstress", *workload.flags])
    if recorder == BARE:
        return ""
    flags = workload.perf_flags if isinstance(workload, Startup) else PERF_FLAGS.get(recorder, [])
    rest = ["-a", "--", "true"] if isinstance(workload, Startup) else workload_flags(workload, recorder, "PID")
    return " ".join([FASTREC, *rest] if recorder == FASTREC else ["perf", "record", *flags, *rest])


def runs_once(workload: Workload, recorder: str) -> bool:
    return workload.once or recorder == PERF_Z


def run(site: Site, workload: Workload, recorder: str) -> Figures:
    site.output.mkdir()
    site.log.write_text("")
    try:
        if isinstance(workload, Recorded):
            return run_recorded(site, workload, recorder)
        if isinstance(workload, Startup):
            return run_startup(site, workload, recorder)
        return run_for_json(site, [str(site.build / "ringstress"), "--json", *workload.flags])
    except (Failure, OSError) as failure:
        raise Failure(f"{failure}\n{site.log.read_text(errors='replace')[-2000:]}".strip()) from None
    finally:
        # At once, so that no later run pays for writing these pages back.
        shutil.rmtree(site.output)
