"""Records the whole machine through many rotations and short processes; fails unless the recorder's use stays flat.

Then it kills and restarts a recorder under a cap: see restarts.py.
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

from harness import PerfData, perf_script
from harness.lab import Lab, Programs
from harness.machine import mount_tracefs
from harness.process import prepare_signals
from restarts import kill_and_restart

PERIODS = 10
# The first periods fill the buffers and the task table.
WARM_PERIODS = 3
KEPT_FILES = 20
# Growth allowed in the median period, and in all. A leak shows in most periods (at full length, 128 KiB is 13 bytes
# for each process), while a burst of work that touches more of a bounded buffer shows in one.
ALLOWED_GROWTH = {"resident KiB": (128, 8192), "descriptors": (0, 0), "threads": (0, 0), "mappings": (0, 4)}
# The recorder starts more threads at the first process with JIT code, which may otherwise come at any time.
MAP_JIT_CODE = "import mmap; mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC)"


def usage(lab, pid):
    proc = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (proc / "status").read_text().splitlines())
    # The kernel starts and ends io_uring's workers as it sees fit.
    threads = [name for name in thread_names(proc) if not name.startswith("iou-")]
    return {
        "resident KiB": int(status["VmRSS"].split()[0]),
        "descriptors": sum(not is_binary(lab, target) for target, _ in open_files(pid)),
        "threads": len(threads),
        "mappings": len((proc / "maps").read_text().splitlines()),
    }


def open_files(pid):
    """The target and inode of each descriptor. stat() would ask its file system, which may not answer."""
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            info = Path(f"/proc/{pid}/fdinfo/{link.name}").read_text()
            yield os.readlink(link), int(re.search(r"^ino:\s+(\d+)", info, re.MULTILINE)[1])


def is_binary(lab, target):
    """The recorder holds the binaries of all that runs on the machine, and those come and go."""
    is_own = target.startswith((str(lab.dir.parent), "/proc/", "/sys/", "/dev/")) and "/programs/" not in target
    return target.startswith("/") and not is_own


def thread_names(proc):
    for task in (proc / "task").iterdir():
        try:
            yield (task / "comm").read_text()
        except OSError:
            continue


def run_period(lab, recorder, rotations, processes_each):
    """Returns the median of each measure. Each file has a new copy of the program, and none may stay open."""
    readings, inodes = [], set()
    for number in range(rotations):
        program = lab.dir / "programs" / str(number) / "true"
        program.parent.mkdir(parents=True)
        inodes.add(shutil.copy(shutil.which("true"), program).stat().st_ino)
        for _ in range(processes_each):
            os.waitpid(os.posix_spawn(program, [program], {}), 0)
        recorder.rotate()
        readings.append(usage(lab, recorder.pid))

    def holds_a_program():
        return any(inode in inodes and is_binary(lab, target) for target, inode in open_files(recorder.pid))

    recorder.wait_for(lambda: not holds_a_program(), "the recorder to close the programs")
    shutil.rmtree(lab.dir / "programs")
    return {name: int(median(reading[name] for reading in readings)) for name in ALLOWED_GROWTH}


def check_files(recorder, rotations):
    files = recorder.rotated()
    assert len(files) == KEPT_FILES, files
    assert PerfData(files[-1]).note.sequence == rotations
    assert "true" in [line.strip() for path in files for line in perf_script(path, "-F", "comm")]


def soak(lab, rotations, processes):
    rotation = ("--switch-output", f"--switch-max-files={KEPT_FILES}", "--on-file", "true")
    recorder = lab.start("-a", "-g", "--kernel-callchains", *rotation)
    lab.run(sys.executable, "-c", MAP_JIT_CODE)
    rotations_each, processes_each = rotations // PERIODS, processes // rotations
    start, periods = time.monotonic(), []
    print(*(f"{name:>13}" for name in ("seconds", "rotations", "processes", *ALLOWED_GROWTH)))
    for number in range(1, PERIODS + 1):
        periods.append(run_period(lab, recorder, rotations_each, processes_each))
        done = number * rotations_each
        row = (round(time.monotonic() - start), done, done * processes_each, *periods[-1].values())
        print(*(f"{value:>13}" for value in row), flush=True)
    print(*recorder.stop().stderr.splitlines()[-3:], sep="\n")
    check_files(recorder, PERIODS * rotations_each)
    return [name for name in ALLOWED_GROWTH if not is_flat(name, [period[name] for period in periods[WARM_PERIODS:]])]


def is_flat(name, values):
    typical = median(later - earlier for earlier, later in zip(values, values[1:]))
    total = values[-1] - values[0]
    print(f"{name}, once warm: {typical:+g} in the median period, {total:+} in all")
    return typical <= ALLOWED_GROWTH[name][0] and total <= ALLOWED_GROWTH[name][1]


@contextmanager
def new_lab():
    with tempfile.TemporaryDirectory(prefix="fastrec-soak-") as folder:
        lab = Lab(Path(folder), Programs(Path(folder)))
        try:
            yield lab
        finally:
            lab.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rotations", type=int, default=2000)
    parser.add_argument("--processes", type=int, default=100_000)
    parser.add_argument("--kills", type=int, default=200)
    args = parser.parse_args()
    if not 2 * KEPT_FILES <= args.rotations <= args.processes:
        parser.error(f"it takes at least {2 * KEPT_FILES} rotations, and as many processes")
    if os.geteuid() != 0:
        parser.error("recording the whole machine needs root")

    mount_tracefs()
    prepare_signals()
    with new_lab() as lab:
        grown = soak(lab, args.rotations, args.processes)
    with new_lab() as lab:
        kill_and_restart(lab, args.kills)
    return f"not flat: {', '.join(grown)}" if grown else 0


if __name__ == "__main__":
    sys.exit(main())
