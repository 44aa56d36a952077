"""Runs tests/workloads/actor.c, and finds its marks in recordings."""

import os
import shutil
import subprocess
from pathlib import Path

from harness.naming import named_samples, unnamed
from harness.perfdata import PerfData

MARK_EVENT = ("-e", "page-faults:u", "-c", "1")
LIBRARY = """
__attribute__((aligned(64))) void {name}_touch(volatile char *page) {{ *page = 1; }}
void (*touch)(volatile char *) = {name}_touch;
"""


class Stage:
    """The lab's folder with copies of the actor named one, two and three, and the libraries red.so and blue.so."""

    def __init__(self, lab):
        self.lab = lab
        self.host = None
        self.cues = 0
        for name in ("one", "two", "three"):
            shutil.copy(lab.workload("actor"), lab.dir / name)

    def command(self, steps):
        for name in ("red", "blue"):
            if f"{name}.so" in steps:
                (self.lab.dir / f"{name}.c").write_text(LIBRARY.format(name=name))
                self.lab.run("cc", "-shared", "-fPIC", "-nostdlib", "-o", f"{name}.so", f"{name}.c")
                (self.lab.dir / f"{name}.so").chmod(0o755)
        return [self.lab.dir / "one", *steps.split()]

    def spawn(self, steps, wrapper=()):
        return self.follow(self.lab.spawn(*wrapper, *self.command(steps), stdin=subprocess.PIPE))

    def follow(self, host):
        """host is the process whose input and output the actor has. Returns it at the first `wait`."""
        self.host = host
        self._reach_wait()
        return host

    def _reach_wait(self):
        self.cues += 1
        self.host.wait_for(lambda: self.host.stdout.count("ready\n") == self.cues, "the actor's next wait")

    def advance(self):
        """Lets the actor go on to its next `wait`."""
        os.write(self.host.popen.stdin.fileno(), b"\n")
        self._reach_wait()

    def finish(self):
        assert self.host.go().wait() == 0, repr(self.host)

    def pids(self, paths):
        """The processes that ran a file from here, and their descendants."""
        pids = set()
        for path in paths:
            for record in PerfData(path).records("MMAP2", "FORK"):
                if record.ppid in pids if record.type == "FORK" else record.filename.startswith(f"{self.lab.dir}/"):
                    pids.add(record.pid)
        assert pids, "no actor was recorded"
        return pids

    def marks(self, paths, **options):
        """For each file, read alone: its marks as "COMM BINARY". Every other sample of the actors has names too."""
        pids = self.pids(paths)
        marks = []
        for path in paths:
            samples = named_samples(path, pids, **options)
            assert not unnamed(samples), path
            marks.append([describe(sample) for sample in samples if sample.symbol.endswith("_touch")])
        return marks


def describe(sample):
    binary = Path(sample.binary)
    assert sample.symbol == f"{binary.stem if binary.suffix else 'actor'}_touch", sample
    return f"{sample.comm} {binary.name}"
