"""Measures another process from outside, the same way whichever recorder it is."""

import ctypes
import os
import re
import resource
import select
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

PATIENCE_SECONDS = 600
MIB = 1 << 20
IN_CLOSE_WRITE, IN_MOVED_TO = 0x8, 0x80
MEMORY_POLL_SECONDS = 0.01


class Failure(Exception):
    """A measurement could not be made. The text says why."""


def cpu_seconds(pid: int) -> float:
    """Of all the process's threads, living or ended, io_uring's workers among them; not of its children."""
    return time.clock_gettime(~pid << 3 | 2)  # the number that clock_getcpuclockid() gives


def thread_cpu_seconds(pid: int, name: str) -> float:
    """Of the living thread with that name."""
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # another thread has just ended
            if (thread / "comm").read_text() == f"{name}\n":
                return int((thread / "schedstat").read_text().split()[0]) / 1e9
    raise Failure(f"no thread is called {name}, or the kernel has no /proc/PID/schedstat")


def reap(process: subprocess.Popen[bytes]) -> resource.struct_rusage:
    """Waits for the end. The times are those of all threads, as for cpu_seconds()."""
    usage: resource.struct_rusage
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage


def sync_file_system(folder: Path) -> None:
    fd = os.open(folder, os.O_RDONLY)
    try:
        ctypes.CDLL(None).syncfs(fd)
    finally:
        os.close(fd)


def peak_resident_bytes(pid: int) -> int:
    """0 once the process has let go of its memory."""
    found = re.search(r"^VmHWM:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
    return int(found[1]) * 1024 if found else 0


@dataclass(frozen=True)
class RingMemory:
    mapped_bytes: int
    resident_bytes: int  # what the process is charged with, which depends on the kernel's version


def ring_memory(pid: int) -> RingMemory:
    maps = Path(f"/proc/{pid}/smaps").read_text()
    rings = re.findall(r"\[perf_event[^\n]*\nSize:\s+(\d+) kB\n.*?^Rss:\s+(\d+) kB", maps, re.DOTALL | re.MULTILINE)
    return RingMemory(sum(int(size) for size, _ in rings) * 1024, sum(int(rss) for _, rss in rings) * 1024)


def watch_files(folder: Path) -> int:
    """A descriptor that is readable when a file at or below the folder is closed after writing, or renamed."""
    libc = ctypes.CDLL(None, use_errno=True)
    fd: int = libc.inotify_init1(os.O_CLOEXEC)
    if fd < 0:
        raise Failure(f"cannot use inotify: {os.strerror(ctypes.get_errno())}")
    for path in (folder, *folder.rglob("*")):
        libc.inotify_add_watch(fd, bytes(path), IN_CLOSE_WRITE | IN_MOVED_TO)
    return fd


@dataclass(frozen=True)
class Ending:
    finish_seconds: float  # from INT until the last file was closed or renamed
    exit_seconds: float
    cpu_seconds: float  # of the whole run
    peak_resident_bytes: int


def interrupt(process: subprocess.Popen[bytes], folder: Path) -> Ending:
    """Sends INT, and waits for the end."""
    files, exited = watch_files(folder), os.pidfd_open(process.pid)
    try:
        peak_bytes, finished, ready = peak_resident_bytes(process.pid), None, []
        start = now = time.monotonic()
        os.kill(process.pid, signal.SIGINT)
        while exited not in ready:
            ready = select.select([files, exited], [], [], MEMORY_POLL_SECONDS)[0]
            now = time.monotonic()
            if files in ready:
                os.read(files, MIB)
                finished = now
            if now - start > PATIENCE_SECONDS:
                raise Failure("the recorder does not end")
            peak_bytes = max(peak_bytes, peak_resident_bytes(process.pid))
    finally:
        os.close(files)
        os.close(exited)
    usage = reap(process)
    # The kernel's figure misses nothing, but starts from the size of the parent.
    if usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        peak_bytes = max(peak_bytes, usage.ru_maxrss * 1024)
    return Ending((finished or now) - start, now - start, usage.ru_utime + usage.ru_stime, peak_bytes)
