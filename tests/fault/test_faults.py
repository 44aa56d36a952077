"""Fails the first write, allocation or open of the real command, then the second, and so on until a run meets none.

The command is built with inject.c under ASan, so a crash, a leak or a use of freed memory fails a run too.
EXHAUSTIVE=1 in the environment tries every recording with every fault. Without it, a few are tried at every call,
and the others at every so many.
"""

import errno
import os
import re
import shutil
from dataclasses import dataclass

import numpy
import pytest
from harness import STORM_EVENT, PerfData, perf_script, storm_calls
from harness.machine import BUILD

EXHAUSTIVE = bool(os.environ.get("EXHAUSTIVE"))
CALLS = 3000
EARLIER = b"an earlier recording\n"
SUMMARY = re.compile(r"^\[ fastrec: .* \]$|^fastrec: warning: ")
STORM = ("-e", STORM_EVENT, "-m", "1M")
SMALL_FILES = ("--switch-raw-size=200K",)


@dataclass(frozen=True)
class Recording:
    args: tuple
    env: tuple = ()
    attaches: bool = False

    @property
    def is_exact(self):
        return STORM_EVENT in self.args


RECORDINGS = {
    "clock": Recording(("-e", "cpu-clock", "-g")),
    "rotated": Recording((*STORM, *SMALL_FILES, "--stats-json", "../stats.json")),
    "rotated-plain": Recording((*STORM, *SMALL_FILES, "--no-compress"), env=(("FAULT_NO_URING", 1),)),
    "pipe": Recording((*STORM, "-o", "-")),
    "flight": Recording((*STORM, "--overwrite")),
    "attached": Recording(STORM, attaches=True),
    "hooks": Recording((*STORM, *SMALL_FILES, "--on-file", "true", "--switch-max-files", 100)),
}

FAULTS = {
    "EIO": ("write", errno.EIO),
    "ENOSPC": ("write", errno.ENOSPC),
    "short": ("write", 0),
    "ENOMEM": ("allocation", errno.ENOMEM),
    "EMFILE": ("open", errno.EMFILE),
}

# (recording, fault, lasting): the step from one failed call to the next.
QUICK = {
    ("rotated", "EIO", False): 1,
    ("rotated", "ENOSPC", True): 1,
    ("rotated", "short", True): 1000,
    ("rotated-plain", "ENOSPC", False): 1,
    ("rotated-plain", "short", True): 1000,
    ("pipe", "EIO", True): 1,
    ("rotated", "ENOMEM", False): 1,
    ("rotated", "EMFILE", False): 1,
    ("clock", "ENOMEM", True): 7,
    ("clock", "EMFILE", True): 7,
    ("attached", "ENOMEM", False): 13,
}


def sweeps():
    """Long sweeps come in two halves, the odd and the even steps, to keep two workers busy."""
    everything = {(name, fault, lasting): 1 for name in RECORDINGS for fault in FAULTS for lasting in (False, True)}
    for (name, fault, lasting), step in (everything if EXHAUSTIVE else QUICK).items():
        parts = 2 if FAULTS[fault][0] != "write" and step == 1 else 1
        for part in range(parts):
            label = f"{name}-{fault}-{'lasting' if lasting else 'passing'}-{part}"
            yield pytest.param(RECORDINGS[name], FAULTS[fault], lasting, 1 + part, step * parts, id=label)


def run_with_fault(lab, recording, plan):
    """Returns the ended process, and the calls that were failed."""
    shutil.rmtree(lab.dir)
    lab.dir.mkdir()
    lab.data.write_bytes(EARLIER)
    log = lab.logs / "faults"
    log.write_text("")
    env = {"FAULT": plan, "FAULT_LOG": log, **dict(recording.env)}
    fastrec = lab.programs.copy_of(BUILD / "asan" / "fastrec-faulty")
    if recording.attaches:
        storm = lab.hold("storm", 1, CALLS)
        recorder = lab.spawn(fastrec, *recording.args, "-p", storm.pid, env=env)
        recorder.wait_for(lambda: recorder.status is not None or (lab.dir / "perf.data.old").exists(), "the start")
        storm.go().wait()
    else:
        recorder = lab.spawn(fastrec, *recording.args, "--", lab.workload("storm"), 1, CALLS, env=env)
    recorder.wait()
    return recorder, log.read_text().splitlines()


def check_message(recorder, kind, code):
    """A failure is one line with a cause and a remedy. A success has none."""
    assert not recorder.has_sanitizer_report()
    assert recorder.status in (0, 255)
    errors = [line for line in recorder.stderr.splitlines() if not SUMMARY.search(line)]
    assert len(errors) == (recorder.status != 0)
    for line in errors:
        assert re.fullmatch(r"fastrec: .+; .+", line)
        causes = {"allocation": "memory|cannot start a thread", "open": "open files|descriptors"}
        assert re.search(causes.get(kind, os.strerror(code)), line), "the message does not name the cause"


def check_folder(lab):
    """Returns the new recordings, oldest first."""
    earlier = [path for path in lab.dir.iterdir() if path.read_bytes() == EARLIER]
    assert [path.name for path in earlier] in (["perf.data"], ["perf.data.old"]), "the earlier recording is damaged"
    files = sorted(set(lab.dir.iterdir()) - set(earlier), key=lambda path: (path == lab.data, path))
    assert all(re.fullmatch(r"perf\.data(\.\d{16})?", path.name) for path in files), f"litter among {files}"
    return files


def whole_part_of_stream(recorder):
    """A stream cannot be mended, so after a failure it may go on past the bytes that the summary counts."""
    counted = re.search(r"file, (\d+) bytes", recorder.stderr)
    if recorder.status and counted:
        os.truncate(recorder.stdout_path, int(counted[1]))
    return recorder.stdout_path


def check_recordings(recorder, recording, files):
    """All of a successful recording is there, and of a failed one a beginning, which the summary counts."""
    samples = 0
    for path in files:
        data = PerfData(path)
        samples += len(data.sample_table())
        assert data.is_pipe or data.note.samples == len(data.sample_table())
        assert data.is_pipe or data.note.flags == 1 or (recorder.status and path == files[-1])
    claimed = re.search(r"\((\d+) samples\)", recorder.stderr)
    assert recorder.status or (files and claimed)
    assert not claimed or int(claimed[1]) == samples
    if recording.is_exact:
        numbers = storm_calls(files, None).get(0, numpy.arange(0))
        assert numpy.array_equal(numbers, numpy.arange(len(numbers) if recorder.status else CALLS))


@pytest.mark.tracefs
@pytest.mark.parametrize("recording, fault, lasting, first, step", sweeps())
def test_every_fault_is_told_or_survived(lab, recording, fault, lasting, first, step):
    kind, code = fault
    problems, runs = [], 0
    while True:
        plan = f"{kind} {first + runs * step} {code} {int(lasting)}"
        recorder, failed_calls = run_with_fault(lab, recording, plan)
        try:
            check_message(recorder, kind, code)
            assert failed_calls or recorder.status == 0
            files = check_folder(lab)
            if "-" in recording.args and recorder.stdout_path.stat().st_size:
                files = [whole_part_of_stream(recorder)]
            check_recordings(recorder, recording, files)
            if kind == "write":
                assert bool(recorder.status) == bool(code and failed_calls)
            if kind == "write" and files and (EXHAUSTIVE or runs % 8 == 7):
                perf_script(files[-1], "-F", "tid")
        except AssertionError as error:
            problems.append(f"FAULT='{plan}' at {failed_calls[:1]}: {str(error)[:200]}\n{recorder!r}")
        while lab.processes:
            lab.processes.pop().close()
        if not failed_calls:
            break
        runs += 1
    print(f"{runs} runs with a fault")
    assert not problems, "\n\n".join(problems)
    assert runs, "no call was failed"
