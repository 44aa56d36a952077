"""The figures of a run, in the shape that they have as JSON."""

import os
import platform
import re
import statistics
import subprocess
from pathlib import Path
from typing import TypedDict

from workloads import BARE


class Spread(TypedDict):
    median: float
    min: float
    max: float
    rounds: dict[str, float]  # by the number of the round, from 1


class Row(TypedDict):
    command: str
    figures: dict[str, Spread]


class Section(TypedDict):
    about: str
    recorders: dict[str, Row]


class Results(TypedDict):
    machine: dict[str, str]
    rounds: int
    scale: float
    workloads: dict[str, Section]
    skipped: list[str]
    failures: list[str]


def spread_of(rounds: dict[str, float]) -> Spread:
    values = rounds.values()
    return {"median": statistics.median(values), "min": min(values), "max": max(values), "rounds": rounds}


def add_round(row: Row, round_number: int, figures: dict[str, float]) -> None:
    for name, value in figures.items():
        earlier = row["figures"][name]["rounds"] if name in row["figures"] else {}
        row["figures"][name] = spread_of({**earlier, str(round_number): value})


def find(results: Results, workload: str, recorder: str, figure: str) -> Spread | None:
    try:
        return results["workloads"][workload]["recorders"][recorder]["figures"][figure]
    except KeyError:
        return None


def by_round(results: Results, workload: str, recorder: str, figure: str) -> dict[str, float]:
    spread = find(results, workload, recorder, figure)
    return spread["rounds"] if spread else {}


def add_slowdowns(results: Results) -> None:
    """The workload's time under each recorder, over its median time under none."""
    for name, section in results["workloads"].items():
        if bare := find(results, name, BARE, "workload_s"):
            for row in section["recorders"].values():
                times = row["figures"]["workload_s"]["rounds"].items()
                row["figures"]["slowdown"] = spread_of({key: seconds / bare["median"] for key, seconds in times})


def version_of(program: str) -> str:
    try:
        return subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout.strip()
    except OSError:
        return f"no {program}"


def describe_machine(build: Path) -> dict[str, str]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    rate = Path("/proc/sys/kernel/perf_event_max_sample_rate")
    return {
        "cpu": f"{len(os.sched_getaffinity(0))} x {model[1] if model else platform.machine()}",
        "kernel": f"Linux {platform.release()}",
        "perf": version_of("perf"),
        "fastrec": version_of(str(build / "fastrec")),
        "max_sample_rate": rate.read_text().strip() if rate.exists() else "unknown",
        "load_at_start": f"{os.getloadavg()[0]:.2f}",
    }


def number(value: float) -> str:
    """Three significant digits, and all of a whole part that is longer."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.4g}" if value > 99.9 else f"{value:.3g}"
