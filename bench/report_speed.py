#!/usr/bin/python3
"""Times `fastread report` beside `perf report` on the same recordings, and checks that their counts agree.

Run it as root after `make all workloads`. It makes its own recordings, or takes yours with --input.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"
PERF_ROW = re.compile(r"\s*[\d.]+%\s*\t\s*(\d+)\s*\t(.*?)\s*\t(.*?)\s*\t\[(.)\] (.*?)\s*")
TREE_WALKS = "while :; do find /usr/include /usr/share/man -type f -size +8k | sort | md5sum; ls -lR /etc; done"


@dataclass
class Cost:
    cpu_s: float
    wall_s: float
    peak_mib: float


def measure(argv: list[str], output: Path) -> Cost:
    """GNU time starts the program, because a child of this process would count Python's memory as its own."""
    figures = output.with_suffix(".time")
    with output.open("wb") as stdout:
        command = ["time", "-f", "%U %S %e %M", "-o", str(figures), *argv]
        subprocess.run(command, stdout=stdout, stderr=subprocess.DEVNULL, check=True)
    user, system, wall, peak_kib = map(float, figures.read_text().split())
    return Cost(user + system, wall, peak_kib / 1024)


def perf_counts(report: Path) -> Counter[tuple[str, str, str]]:
    counts: Counter[tuple[str, str, str]] = Counter()
    for line in report.read_text(errors="replace").splitlines():
        if row := PERF_ROW.fullmatch(line):
            samples, command, image, _, symbol = row.groups()
            counts[command, image, "" if re.fullmatch(r"0x[0-9a-f]+|0+", symbol) else symbol] += int(samples)
    return counts


def fastread_counts(report: Path) -> Counter[tuple[str, str, str]]:
    counts: Counter[tuple[str, str, str]] = Counter()
    for event in json.loads(report.read_text())["events"]:
        for row in event["rows"]:
            counts[row["comm"], row["dso"], row["sym"] or ""] += row["samples"]
    return counts


def compare(name: str, data: Path, rounds: int, folder: Path) -> None:
    flat = ["--stdio", "--force", "-n", "--no-children", "-g", "none", "-t", "\t", "--sort", "comm,dso,sym"]
    commands = {
        "perf": ["perf", "report", "-i", str(data), *flat],
        "fastread": [str(BUILD / "fastread"), "report", "-i", str(data), "--json"],
    }
    costs: dict[str, list[Cost]] = {tool: [] for tool in commands}
    for _ in range(rounds):
        for tool, argv in commands.items():
            costs[tool].append(measure(argv, folder / tool))
    theirs, ours = perf_counts(folder / "perf"), fastread_counts(folder / "fastread")
    print(f"{name}: {ours.total():,} samples (perf: {theirs.total():,}), {(ours - theirs).total():,} in another row")
    cpu_s = {tool: statistics.median(cost.cpu_s for cost in runs) for tool, runs in costs.items()}
    for tool, runs in costs.items():
        wall_s = statistics.median(cost.wall_s for cost in runs)
        peak_mib = max(cost.peak_mib for cost in runs)
        print(f"  {tool:9}{cpu_s[tool]:7.2f} s CPU {wall_s:7.2f} s wall {peak_mib:7.0f} MiB")
    print(f"  {cpu_s['perf'] / max(cpu_s['fastread'], 0.01):.1f} times perf's speed, by CPU time", flush=True)


def count_samples(data: Path) -> int:
    done = subprocess.run([BUILD / "fastread", "check", "--json", "-i", data], capture_output=True, check=True)
    return int(json.loads(done.stdout)["samples"])


def record(recorder: list[str], arguments: list[str], data: Path) -> None:
    subprocess.run([*recorder, "-q", "-o", str(data), *arguments], stdout=subprocess.DEVNULL, check=True)


def walk_arguments(seconds: float) -> list[str]:
    """Many short processes, with call chains and thousands of different addresses."""
    events = ["-g", "-e", "raw_syscalls:*,kmem:kmem_cache_alloc,page-faults/period=1/,cpu-clock/period=50000/"]
    return [*events, "--", "sh", "-c", f"timeout {seconds:.1f} sh -c '{TREE_WALKS}' 2>&1; true"]


def run_workloads(samples: int, rounds: int, folder: Path) -> None:
    data = folder / "perf.data"
    storm = ["-e", "syscalls:sys_enter_lseek", "--", str(BUILD / "workloads/storm"), "2", str(samples // 2)]
    recorders = {"fastrec": [str(BUILD / "fastrec")], "perf record": ["perf", "record", "-m", "16M", "-N"]}
    for name, recorder in recorders.items():
        record(recorder, storm, data)
        compare(f"system-call storm, by {name}", data, rounds, folder)
        record(recorder, walk_arguments(1), data)
        record(recorder, walk_arguments(samples / count_samples(data)), data)
        compare(f"short processes with -g, by {name}", data, rounds, folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", type=Path, action="append", help="a recording to use instead; may be repeated")
    parser.add_argument("--samples", type=int, default=5_000_000, help="about how many to record for each workload")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each reader; the median is printed")
    options = parser.parse_args()
    if not options.input and os.geteuid() != 0:
        parser.error("recording tracepoints needs root; run as root, or give --input")
    with tempfile.TemporaryDirectory(prefix="report-speed-") as folder:
        os.environ["HOME"] = folder  # for the store of binaries, and for perf's settings
        for data in options.input or []:
            compare(str(data), data, options.rounds, Path(folder))
        if not options.input:
            run_workloads(options.samples, options.rounds, Path(folder))
    return 0


if __name__ == "__main__":
    sys.exit(main())
