"""Kills a recorder at random moments and restarts it, under one cap for all runs.

A storm makes numbered calls throughout. After each kill, the calls in every file must be those that were in it before,
unless the file is among the oldest and the cap had no room for it. Each file that is left must have reached the hook.
"""

import random
import signal
import time
from collections import Counter, namedtuple

import numpy
from harness import STORM_EVENT, PerfData, storm_calls
from harness.store import Store

CAP = 6 << 20
# A file rotates at an eighth of the cap, and the recorder keeps a quarter more than its largest file free.
ROOM = CAP // 8 * 3 // 2
# The store counts 8 KiB more for each entry than its files hold.
ENTRY_BYTES = 8 << 10
HOOK = 'echo "${FASTREC_FILE##*/} $FASTREC_SAMPLES" >> hooked'
LIMITS = (f"--switch-max-bytes={CAP}B", "--switch-max-all-runs")
FLAGS = ("-e", STORM_EVENT, "--no-compress", *LIMITS, "--on-file", HOOK)

# No two files with samples have the same first call.
Content = namedtuple("Content", "first_call samples bytes")


def read_content(path):
    """A file holds the samples that its note counts, and they are calls without a gap."""
    calls = storm_calls(path, None).get(0, numpy.arange(0))
    assert len(calls) == PerfData(path).note.samples and (numpy.diff(calls) == 1).all(), path
    return Content(int(calls[0]) if len(calls) else None, len(calls), path.stat().st_size)


def disk_use(folder):
    """A file that is deleted while the others are measured must not be counted with those that got its room."""
    sizes = {}
    for path in sorted(folder.glob("perf.data*"), key=lambda path: (path.suffix == ".data", path), reverse=True):
        try:
            status = path.stat()
            sizes[status.st_ino] = status.st_size
        except FileNotFoundError:
            continue
    return sum(sizes.values())


class Ledger:
    """What was on disk after the last kill, oldest first."""

    def __init__(self, lab):
        self.lab, self.files, self.figures = lab, [], Counter()
        self.store, self.store_peak = Store(lab.home / ".debug"), 0

    def check(self, recorder):
        paths = recorder.rotated() + [self.lab.data] * self.lab.data.exists()
        assert set(paths) == set(self.lab.dir.glob("perf.data*")), "a file was moved aside"
        now = [content for content in map(read_content, paths) if content.samples]
        assert now == sorted(now), "the names do not sort in the order of the calls"
        deleted = [content for content in self.files if content not in now]
        assert self.files[: len(deleted)] == deleted, "a file has changed, or is gone while an older one is left"
        self.measure()
        used = disk_use(self.lab.dir) + self.store_peak
        if deleted and len(deleted) < len(self.files):
            assert used + deleted[-1].bytes + ROOM > CAP, "a file was deleted although there was room for it"
        assert not deleted or used + 2 * ROOM > CAP, "files were deleted although there was room for them"
        self.figures["samples checkpointed"] += sum(content.samples for content in now if content not in self.files)
        self.figures["samples deleted by the cap"] += sum(content.samples for content in deleted)
        self.figures["samples on disk"] = sum(content.samples for content in now)
        self.files = now

    def measure(self):
        """Files get the room of what the store deletes, and the other way round, so its smaller reading counts."""
        before, files, after = self.store.bytes(), disk_use(self.lab.dir), self.store.bytes()
        used = files + min(before, after)
        assert used <= CAP, f"{used} bytes under a cap of {CAP}"
        self.store_peak = max(self.store_peak, max(before, after) + ENTRY_BYTES * len(self.store.keys()))
        self.figures["most bytes on disk"] = max(self.figures["most bytes on disk"], used)
        self.figures["most bytes in the store"] = max(self.figures["most bytes in the store"], after)


def kill_and_restart(lab, kills):
    seed = random.randrange(1 << 32)
    print(f"{kills} kills under a cap of {CAP} bytes, seed {seed}", flush=True)
    dice, ledger = random.Random(seed), Ledger(lab)
    storm = lab.hold("storm", "-r", 10_000, 1, 10**12).go()
    for _ in range(kills):
        # One kill in four falls into the start, where the last run's file is being taken over.
        early = dice.randrange(4) == 0
        # Half the runs are killed among quick rotations, and the others with a checkpoint in the live file.
        period = dice.choice(["20ms", "1h"])
        recorder = lab.start(*FLAGS, f"--switch-output={period}", "-p", storm.pid, wait=not early)
        deadline = time.monotonic() + dice.uniform(0, 0.04 if early else 1.5)
        while time.monotonic() < deadline:
            ledger.measure()
            time.sleep(0.002)
        recorder.signal(signal.SIGKILL)
        assert recorder.wait() == 128 + signal.SIGKILL, repr(recorder)
        ledger.figures["leftover files stamped"] += recorder.stderr.count("was left by a recorder")
        ledger.check(recorder)
        lab.processes.pop().close()

    recorder = lab.start(*FLAGS, "-p", storm.pid).stop()
    ledger.check(recorder)
    hooked = set((lab.dir / "hooked").read_text().splitlines())
    assert all(f"{path.name} {PerfData(path).note.samples}" in hooked for path in recorder.rotated())
    assert not list(lab.dir.glob(".*")), "hidden files are left"
    assert ledger.store.keys() and not ledger.store.drafts(), "the store is empty, or holds a killed run's draft"
    for name, value in ledger.figures.items():
        print(f"{name}: {value}")
