"""One recording of the spin workload in each of the forms that a viewer may be given, and one of stack dumps."""

import signal
import subprocess

from harness import PerfData, wait_until
from harness.naming import let_run

EVENT = ("-e", "cpu-clock", "-g", "-d", "--sample-cpu")


def one_off(lab, *args):
    lab.record(*EVENT, *args, "--", lab.workload("spin"), 100)
    return lab.data


def compressed(lab):
    path = one_off(lab, "-z")
    assert PerfData(path).is_compressed
    return path


def killed(lab):
    spin = lab.hold("spin", 0)
    recorder = lab.start(*EVENT, "-p", spin.pid)
    spin.go()
    wait_until(lambda: lab.data.exists() and checkpointed_bytes(lab.data) > 20000, "a checkpoint with samples")
    recorder.stop(signal.SIGKILL)
    spin.close()
    return lab.data


def checkpointed_bytes(path):
    with path.open("rb") as file:
        return int.from_bytes(file.read(56)[48:], "little")


def rotated(lab, *args):
    """The second file of a run, which has to name the workload by its own opening records."""
    spin = lab.hold("spin", 0)
    recorder = lab.start(*EVENT, *args, "--switch-output", "-p", spin.pid)
    spin.go()
    recorder.rotate()
    let_run(spin, seconds=0.1)
    path = recorder.rotate()
    recorder.stop()
    spin.close()
    return path


def piped(lab, *args):
    return lab.record(*EVENT, *args, "-o", "-", "--", lab.workload("spin"), 100).stdout_path


def unpacked(lab, path):
    plain = lab.dir / "plain.data"
    lab.read("unpack", "-i", path, "-o", plain)
    return plain


LAYOUTS = {
    "plain": one_off,
    "compressed": compressed,
    "unpacked": lambda lab: unpacked(lab, compressed(lab)),
    "killed": killed,
    "killed-unpacked": lambda lab: unpacked(lab, killed(lab)),
    "rotated": rotated,
    "rotated-plain": lambda lab: rotated(lab, "--no-compress"),
    "piped": piped,
    "piped-compressed": lambda lab: piped(lab, "-z"),
    "piped-unpacked": lambda lab: unpacked(lab, piped(lab)),
}


def stack_dumps(lab):
    """A plain file whose dumps are cut short, to several sizes. Only an unwinder finds main() in it."""
    most = 60000
    dwarf = ("--call-graph", f"dwarf,{most}", "--no-unwind", "--no-compress")
    lab.record("-e", "cpu-clock:u", "-F", 997, "-d", *dwarf, "--", "env", "-i", lab.workload("sorter"), 200)
    sizes = {len(sample.rest) for sample in PerfData(lab.data).samples()}
    assert len(sizes) > 1 and min(sizes) < most / 2
    return lab.data


def view(lab, program, *args, **options):
    """Runs a viewer, which must succeed, and which may ask no server for symbols."""
    options.setdefault("stdin", subprocess.DEVNULL)
    return lab.run(program, *args, env={"DEBUGINFOD_URLS": "", "LC_ALL": "C"}, **options)
