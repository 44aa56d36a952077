"""How perf names the samples of a recording, and the same recording as if it had never been rotated."""

import os
import re
import struct
from collections import namedtuple
from pathlib import Path

from harness.machine import wait_until
from harness.perf import perf_script
from harness.perfdata import FIRST_USER_TYPE, SAMPLE, PerfData
from harness.records import parse_record

KERNEL = "[kernel.kallsyms]"
UNKNOWN = "[unknown]"
FIELDS = ("--ns", "-F", "comm,pid,tid,time,ip,sym,dso")
LINE = re.compile(r" *(.*?) +(-?\d+)/(-?\d+) +[\d.]+: +([0-9a-f]+) (.*?) \((.*)\)")

Named = namedtuple("Named", "comm pid tid ip symbol binary")


def script_of(path, pids, *args, **options):
    return perf_script(path, *FIELDS, "--pid", ",".join(map(str, pids)), *args, **options)


def named_samples(path, pids, *args, **options):
    """The samples of those processes, as `perf script` names them."""
    lines = script_of(path, pids, "--hide-call-graph", *args, **options)
    fields = (LINE.fullmatch(line).groups() for line in lines)
    return [Named(comm, int(pid), int(tid), int(ip, 16), *rest) for comm, pid, tid, ip, *rest in fields]


def unnamed(samples):
    return [sample for sample in samples if sample.binary == UNKNOWN or sample.comm == f":{sample.tid}"]


def splice(paths, output):
    """Writes one plain file with the records of all, less those that open the later ones. Not for tracepoints."""
    parts = []
    for path in paths:
        opening = bool(parts)
        data = PerfData(path)
        for kind, block in data.blocks():
            if kind >= FIRST_USER_TYPE:
                continue
            opening = opening and kind != SAMPLE and not parse_record(bytes(block), data.attrs[0]).time
            if not opening:
                parts.append(bytes(block))
    first = Path(paths[0]).read_bytes()
    head = bytearray(first[: struct.unpack_from("<Q", first, 40)[0]])
    struct.pack_into("<Q", head, 48, sum(map(len, parts)))
    head[72:104] = bytes(32)
    output.write_bytes(b"".join([head, *parts]))
    return output


def cpu_ticks(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))


def let_run(*processes, seconds=0.05):
    """Waits until each has used that much more CPU time."""
    goals = {process.pid: cpu_ticks(process.pid) + seconds * os.sysconf("SC_CLK_TCK") for process in processes}
    wait_until(lambda: all(cpu_ticks(pid) >= goal for pid, goal in goals.items()), "the workloads to run")
