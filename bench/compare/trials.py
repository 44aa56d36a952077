"""One run of one workload under one recorder."""

import os
import select
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

import probes
import reading
import stacks
from counting import count_events
from probes import MIB, PATIENCE_SECONDS, Failure
from processes import Figures, Process, Site, await_line, cgroup_name, check_status, own_cgroup, run_for_json, running
from workloads import (
    BARE,
    BASELINE,
    DUMPS,
    FASTREC,
    KERNEL,
    PERF,
    PERF_FLAGS,
    UNWOUND,
    Mappings,
    Reading,
    Recorded,
    Startup,
    Stress,
    Workload,
)

SETTLE_SECONDS = 0.2  # for work that a recorder does just after it says that it is ready
REPEATS = 3  # of a measurement that takes milliseconds
MERGER_THREAD = "fastrec-merge"


def program_of(site: Site, recorder: str, name: str) -> str:
    folder = site.baseline_build if recorder == BASELINE else site.build
    assert folder
    return str(folder / name)


def is_perf(recorder: str) -> bool:
    return recorder in PERF_FLAGS


def rotates(workload: Recorded, recorder: str) -> bool:
    return workload.rotation_seconds > 0 and recorder in (FASTREC, BASELINE, PERF)


def command_line(workload: Recorded | Startup, recorder: str, pid: str, fastrec: str = FASTREC) -> list[str]:
    """Without what the harness adds to learn that the recorder is ready."""
    if isinstance(workload, Startup):
        return [*(["perf", "record", *workload.perf_flags] if is_perf(recorder) else [fastrec]), "-a", "--", "true"]
    start = ["perf", "record", *PERF_FLAGS[recorder]] if is_perf(recorder) else [fastrec, *workload.fastrec_flags]
    target = ["-p", pid] if workload.attach else ["-a"]
    more = ["--switch-output"] if rotates(workload, recorder) else []
    more += ["-G", cgroup_name()] if workload.own_cgroup else []
    more += ["--no-unwind", "--call-graph", "dwarf,65528"] if recorder == DUMPS else []
    return [*start, *target, *workload.flags, *more]


def clear_output(site: Site) -> None:
    """Removing a file drops its dirty pages. The sync ends the journal's work on it before the next measurement."""
    shutil.rmtree(site.output, ignore_errors=True)
    site.output.mkdir()
    probes.sync_file_system(site.output)


@contextmanager
def recording(site: Site, recorder: str, argv: list[str]) -> Iterator[Process]:
    """Starts a recorder, and waits until it records, which is when it answers on its control pipe."""
    # perf reads commands only when its rings are empty, and they never are once it traces its own writes.
    flags, command = (["-D", "-1"], b"enable\n") if is_perf(recorder) else ([], b"ping\n")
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


def stop(site: Site, process: Process) -> probes.Ending:
    ending = probes.interrupt(process, site.output)
    check_status(process, 0, -signal.SIGINT, 128 + signal.SIGINT)
    return ending


def empty_stop_cpu_seconds(site: Site, recorder: str, argv: list[str]) -> float:
    """What it costs the recorder to stop when the workload has done nothing."""
    with recording(site, recorder, argv) as process:
        before = probes.cpu_seconds(process.pid)
        seconds = stop(site, process).cpu_seconds - before
    clear_output(site)
    return seconds


def steady_cpu_seconds(working: float, stopping: float, empty_stop: float) -> float:
    """A stop that costs more than an empty one does work that was put off, such as draining the rings."""
    return working + max(stopping - empty_stop, 0)


def merger_cpu_seconds(process: Process, recorder: str) -> float:
    return probes.thread_cpu_seconds(process.pid, MERGER_THREAD) if recorder == FASTREC else 0


def record(site: Site, workload: Recorded, recorder: str, program: Process) -> Figures:
    argv = command_line(workload, recorder, str(program.pid), program_of(site, recorder, FASTREC))
    shows_steady = workload.steady and recorder not in (BASELINE, KERNEL, DUMPS)
    empty_stop = empty_stop_cpu_seconds(site, recorder, argv) if shows_steady else 0
    with recording(site, recorder, argv) as process:
        cpu_at_start, merger_at_start = probes.cpu_seconds(process.pid), merger_cpu_seconds(process, recorder)
        seconds = work(program, process, workload.rotation_seconds) if rotates(workload, recorder) else work(program)
        merger_at_end, cpu_at_end = merger_cpu_seconds(process, recorder), probes.cpu_seconds(process.pid)
        rings = probes.ring_memory(process.pid)
        ending = stop(site, process)
    if recorder == KERNEL:
        return {"workload_s": seconds}
    if recorder == DUMPS:
        return {"workload_s": seconds, **stacks.agreement(site)}

    reading_seconds = stacks.reading_seconds(site, is_perf(recorder)) if workload.name in UNWOUND else 0
    figures = count_events(site, workload, program.pid, process.pid)
    if reading_seconds:
        figures["stacks_ms"] = (ending.exit_seconds + reading_seconds) * 1e3
    events, working = max(figures["events"], 1), cpu_at_end - cpu_at_start
    own_bytes = ending.peak_resident_bytes - rings.resident_bytes
    if shows_steady:
        steady = steady_cpu_seconds(working, ending.cpu_seconds - cpu_at_end, empty_stop)
        figures |= {"steady_cpu_ns": steady * 1e9 / events, "put_off_cpu_ns": (steady - working) * 1e9 / events}
    if recorder == FASTREC and working:
        figures["merger_percent"] = 100 * (merger_at_end - merger_at_start) / working
    return {
        **figures,
        "cpu_ns": ending.cpu_seconds * 1e9 / events,
        "core_percent": 100 * working / seconds,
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
        with own_cgroup(program.pid) if workload.own_cgroup else nullcontext():
            figures = {"workload_s": work(program)} if recorder == BARE else record(site, workload, recorder, program)
            program.communicate()
        check_status(program, 0)
    return figures


def run_startup(site: Site, workload: Startup, recorder: str) -> Figures:
    argv = command_line(workload, recorder, "", program_of(site, recorder, FASTREC))
    times_ms = []
    for _ in range(REPEATS):
        start = time.monotonic()
        with running(site, argv) as process:
            check_status(process, 0)
            times_ms.append((time.monotonic() - start) * 1e3)
        (site.output / "perf.data").unlink()
    return {"elapsed_ms": statistics.median(times_ms)}


def reading_cpu_seconds(site: Site) -> float:
    with running(site, [str(site.build / "fastread"), "report"]) as process:
        usage = probes.reap(process)
        check_status(process, 0)
    return usage.ru_utime + usage.ru_stime


def run_mappings(site: Site, workload: Mappings) -> Figures:
    figures = {"missing": 0.0}
    for size, recorded in (("few", workload.few), ("many", workload.many)):
        found = run_recorded(site, recorded, FASTREC)
        figures["missing"] += found["missing"]
        figures[f"record_{size}_ms"] = found["steady_cpu_ns"] * found["events"] / 1e6
        figures[f"read_{size}_ms"] = statistics.median(reading_cpu_seconds(site) for _ in range(REPEATS)) * 1e3
        clear_output(site)
    return figures


def run_stress(site: Site, workload: Stress, recorder: str) -> Figures:
    figures = run_for_json(site, [program_of(site, recorder, "ringstress"), "--json", *workload.flags])
    # The baseline's total leaves out io_uring's threads, so it must not stand beside the present one.
    return {"merge_ns": figures["merge_ns"]} if recorder == BASELINE else figures


def describe(workload: Workload, recorder: str) -> str:
    if isinstance(workload, Stress):
        return " ".join(["ringstress", *workload.flags])
    if isinstance(workload, Reading):
        return reading.describe(workload, recorder)
    if recorder == BARE:
        return ""
    return " ".join(command_line(workload.many if isinstance(workload, Mappings) else workload, recorder, "PID"))


def warm_store(site: Site, workload: Workload) -> None:
    """Runs the workload once unmeasured, so that fastrec has copied its binaries, as after a user's first run."""
    mark = site.scratch / f"warm-{workload.name}"
    if mark.exists():
        return
    if isinstance(workload, Startup):
        run_startup(site, workload, FASTREC)
    elif isinstance(workload, (Recorded, Mappings)):
        run_recorded(site, workload.few if isinstance(workload, Mappings) else workload, FASTREC)
    mark.touch()
    clear_output(site)


def run(site: Site, workload: Workload, recorder: str) -> Figures:
    clear_output(site)
    site.log.write_text("")
    try:
        if recorder == FASTREC:
            warm_store(site, workload)
        if isinstance(workload, Recorded):
            return run_recorded(site, workload, recorder)
        if isinstance(workload, Mappings):
            return run_mappings(site, workload)
        if isinstance(workload, Startup):
            return run_startup(site, workload, recorder)
        if isinstance(workload, Reading):
            return reading.run(site, workload, recorder)
        return run_stress(site, workload, recorder)
    except (Failure, OSError) as failure:
        raise Failure(f"{failure}\n{site.log.read_text(errors='replace')[-2000:]}".strip()) from None
