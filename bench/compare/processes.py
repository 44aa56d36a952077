"""Starts the programs of a trial in its scratch folder, and sees that none outlives it."""

import json
import os
import select
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from probes import Failure

Figures = dict[str, float]
Process = subprocess.Popen[bytes]

READY_SECONDS = 30


@dataclass(frozen=True)
class Site:
    build: Path
    baseline_build: Path | None
    scratch: Path
    perfs: tuple[str, ...] = ("perf",)  # that read recordings; the newest is last

    @property
    def output(self) -> Path:
        return self.scratch / "output"

    @property
    def kept(self) -> Path:
        """For a recording that several trials read."""
        return self.scratch / "kept"

    @property
    def log(self) -> Path:
        return self.scratch / "log"


@contextmanager
def running(site: Site, argv: list[str], **options: Any) -> Iterator[Process]:
    """If the block leaves the process unfinished, it is killed with its children."""
    # perf's settings and each recorder's copies of binaries are in HOME. Neither may find the other's copies.
    home = site.scratch / ("perf-home" if argv[0] in site.perfs else "home")
    home.mkdir(exist_ok=True)
    env = {**os.environ, "HOME": str(home), "TMPDIR": str(site.scratch), "DEBUGINFOD_URLS": ""}
    with site.log.open("ab") as log:
        options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **options}
        with subprocess.Popen(argv, bufsize=0, cwd=site.output, env=env, start_new_session=True, **options) as process:
            try:
                yield process
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)


def cgroup_name() -> str:
    return f"fastrec-bench-{os.getpid()}"


@contextmanager
def own_cgroup(pid: int) -> Iterator[None]:
    """Puts the process into a new cgroup, which goes once all in it have ended."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [words[1] for words in mounts if words[2] == "cgroup" and "perf_event" in words[3].split(",")]
    roots += [words[1] for words in mounts if words[2] == "cgroup2"]
    if not roots:
        raise Failure("no cgroup file system is mounted")
    folder = Path(roots[0], cgroup_name())
    folder.mkdir(exist_ok=True)
    try:
        (folder / "cgroup.procs").write_text(str(pid))
        yield
    finally:
        with suppress(OSError):
            folder.rmdir()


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
