"""The recordings that the readers are timed on. Each is of a command of our own, and lasts for its rounds."""

import json
import shutil
import signal
import time
from pathlib import Path

from probes import PATIENCE_SECONDS, Failure, sync_file_system
from processes import Site, check_status, running
from stacks import output_of
from workloads import PERF, STORM_THREADS, Flame, Reading, Report, Window

TRIAL_BYTES = 8 << 20
MARGIN = 1.03  # so that a recording that ends at a size has enough samples
FILE_SECONDS = 0.1
TREE_WALKS = "while :; do find /usr/include /usr/share/man -type f -size +8k | sort | md5sum; ls -lR /etc; done"
# Many short processes, with call chains and thousands of different addresses.
WALK = ["-g", "-e", "raw_syscalls:*,kmem:kmem_cache_alloc,page-faults/period=1/,cpu-clock/period=50000/"]
WALK += ["--", "sh", "-c", f"exec >/dev/null 2>&1; {TREE_WALKS}"]
GO_PACKAGES = ("net", "runtime", "crypto", "encoding")
GO_PASSES = 1000  # more than any recording lasts for
ENDED_BY_RECORDER = (0, -signal.SIGINT, -signal.SIGTERM, 128 + signal.SIGINT, 128 + signal.SIGTERM)


def count_samples(site: Site, data: Path) -> int:
    argv = [str(site.build / "fastread"), "check", "--json", str(data)]
    return int(json.loads(output_of(site, argv))["samples"])


def record(site: Site, recorder: list[str], data: Path, arguments: list[str]) -> None:
    data.unlink(missing_ok=True)
    with running(site, [*recorder, "-o", str(data), *arguments]) as process:
        check_status(process, *ENDED_BY_RECORDER)


def record_samples(site: Site, recorder: list[str], data: Path, arguments: list[str], samples: int) -> None:
    """Of a command that does not end. Shorter recordings tell at which size there are that many samples."""
    size = min(TRIAL_BYTES, samples * 8)
    while True:
        record(site, recorder, data, [f"--max-size={size // 1024 + 1}K", *arguments])
        found, written = count_samples(site, data), data.stat().st_size
        if found >= samples:
            return
        if written < size:
            raise Failure(f"the recording ended early, with {found} samples")
        # A file starts with much else than samples, so only a large one tells their size.
        estimate = int(written * samples / max(found, 1) * MARGIN)
        size = estimate if written >= TRIAL_BYTES else min(written * 4, TRIAL_BYTES)


def record_report(site: Site, workload: Report, data: Path) -> None:
    recorder = ["perf", "record", "-m", "16M", "-N"] if workload.recorded_by == PERF else [str(site.build / "fastrec")]
    if workload.is_storm:
        storm = [str(site.build / "workloads/storm"), str(STORM_THREADS), str(workload.samples // STORM_THREADS + 1)]
        record(site, recorder, data, ["-e", "syscalls:sys_enter_lseek", "--", *storm])
    else:
        record_samples(site, recorder, data, WALK, workload.samples)


def record_flame(site: Site, workload: Flame, data: Path) -> None:
    """gofmt has frame pointers and descends recursively, so its stacks are deep and many. Debian's has no symbols."""
    program, sources = site.scratch / "gofmt", Path(output_of(site, ["go", "env", "GOROOT"]).strip(), "src")
    output_of(site, ["go", "build", "-o", str(program), "cmd/gofmt"])
    command = [str(program), "-l", *[f"{sources / package}/" for package in GO_PACKAGES] * GO_PASSES]
    record_samples(site, [str(site.build / "fastrec")], data, ["-g", "-F", "25000", "--", *command], workload.samples)


def record_window(site: Site, workload: Window, folder: Path) -> None:
    folder.mkdir()
    flags = ["-z", f"--switch-output={FILE_SECONDS}s", f"--switch-max-files={workload.files}"]
    with running(site, [str(site.build / "fastrec"), "-o", str(folder / "perf.data"), *flags, *WALK]) as process:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while len([*folder.glob("perf.data.2*")]) < workload.files:
            if process.poll() is not None or time.monotonic() > deadline:
                raise Failure("the recorder does not write enough files")
            time.sleep(FILE_SECONDS)
        process.send_signal(signal.SIGINT)
        check_status(process, *ENDED_BY_RECORDER)


def recording_of(site: Site, workload: Reading) -> Path:
    """A file, or a folder of them. It takes the place of the last workload's."""
    data, mark = site.kept / workload.name, site.kept / f"{workload.name}.done"
    if mark.exists():
        return data
    shutil.rmtree(site.kept, ignore_errors=True)
    site.kept.mkdir()
    if isinstance(workload, Report):
        record_report(site, workload, data)
    elif isinstance(workload, Flame):
        record_flame(site, workload, data)
    elif isinstance(workload, Window):
        record_window(site, workload, data)
    sync_file_system(site.kept)
    mark.touch()
    return data
