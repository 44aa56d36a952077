"""The project's speed targets, each beside what was measured. One whose figures were not measured is left out."""

from collections.abc import Iterator
from typing import TypedDict

from results import Results, find, number
from workloads import BUSY, FASTREC, KERNEL, PERF, PERF_Z, RINGSTRESS, TUNED


class Goal(TypedDict):
    measured: float
    limit: float
    at_least: bool  # else the limit is an upper bound
    unit: str
    met: bool


class Target(TypedDict):
    measure: str
    must: Goal | None
    push: Goal | None


def goal(measured: float | None, limit: float, unit: str, at_least: bool = False) -> Goal | None:
    if measured is None:
        return None
    met = measured >= limit if at_least else measured <= limit
    return {"measured": measured, "limit": limit, "at_least": at_least, "unit": unit, "met": met}


def target(measure: str, must: Goal | None, push: Goal | None = None) -> Target:
    return {"measure": measure, "must": must, "push": push}


def median(results: Results, workload: str, figure: str, recorder: str = FASTREC) -> float | None:
    spread = find(results, workload, recorder, figure)
    return spread["median"] if spread else None


def against(results: Results, workload: str, figure: str, peer: str) -> float | None:
    ours, theirs = median(results, workload, figure), median(results, workload, figure, peer)
    return ours / theirs if ours is not None and theirs else None


def noise(results: Results, workload: str) -> float:
    """Half the range of tuned perf's rounds, as a share of their median. fastrec's own spread earns it nothing."""
    spread = find(results, workload, TUNED, "workload_s")
    return (spread["max"] - spread["min"]) / 2 / spread["median"] if spread else 0


def busy_targets(results: Results) -> Iterator[Target]:
    for name in (*BUSY, "idle", "storm10"):
        missing = find(results, name, FASTREC, "missing")
        yield target(f"events lost in the worst round, {name}", goal(missing["max"] if missing else None, 0, ""))
    for name in BUSY:
        cpu = against(results, name, "cpu_ns", TUNED)
        yield target(f"CPU per event, whole run, {name}", goal(cpu, 1, "x tuned"), goal(cpu, 0.6, "x tuned"))
    for name in BUSY:
        cpu = against(results, name, "steady_cpu_ns", TUNED)
        yield target(f"CPU per event, steady state, {name}", None, goal(cpu, 1, "x tuned"))
    for name in BUSY:
        yield target(
            f"workload's time, within noise, {name}",
            goal(against(results, name, "workload_s", TUNED), 1 + noise(results, name), "x tuned"),
            goal(against(results, name, "workload_s", KERNEL), 1.05, "x kernel"),
        )
    for name in BUSY:
        yield target(
            f"bytes per event, {name}",
            goal(against(results, name, "bytes_per_event", PERF_Z), 1.1, "x perf -z"),
            goal(against(results, name, "bytes_per_event", TUNED), 1, "x tuned"),
        )


def footprint_targets(results: Results) -> Iterator[Target]:
    yield target(
        "`-a -- true`, start to exit",
        goal(against(results, "startup", "elapsed_ms", PERF), 0.25, "x perf"),
        goal(median(results, "startup", "elapsed_ms"), 15, " ms"),
    )
    for name in (*BUSY, "idle", "storm10"):
        yield target(f"INT to finished file, {name}", goal(median(results, name, "finish_ms"), 50, " ms"))
    yield target("idle: CPU", goal(median(results, "idle", "core_percent"), 0.05, "% of a core"))
    yield target("idle: resident, with rings", goal(median(results, "idle", "memory_mib"), 16, " MiB"))
    for name in ("storm", "storm10"):
        yield target(f"peak memory apart from rings, {name}", goal(median(results, name, "own_memory_mib"), 64, " MiB"))


def ringstress_targets(results: Results) -> Iterator[Target]:
    for rings, must, push in ((8, 1.5, 1.2), (256, 2, 1.5)):
        ratio = median(results, f"pipeline{rings}", "ratio", RINGSTRESS)
        yield target(f"pipeline's CPU, {rings} rings", goal(ratio, must, "x zstd"), goal(ratio, push, "x zstd"))
    for rings in (8, 256):
        speed = median(results, f"merge{rings}", "records_per_s", RINGSTRESS)
        yield target(
            f"speed of the merge alone, {rings} rings",
            goal(median(results, f"merge{rings}", "ratio", RINGSTRESS), 3, "x heap", at_least=True),
            goal(speed and speed / 1e6, 100, " M/s", at_least=True),
        )
    ratio = median(results, "idle256", "ratio", RINGSTRESS)
    yield target("CPU with 255 of 256 rings idle", goal(ratio, 1.2, "x 1 ring"))


def judge(results: Results) -> list[Target]:
    targets = [*busy_targets(results), *footprint_targets(results), *ringstress_targets(results)]
    return [each for each in targets if each["must"] or each["push"]]


def goal_cells(judged: Goal | None) -> list[str]:
    if not judged:
        return ["", "", ""]
    limit = f"{'>=' if judged['at_least'] else '<='} {number(judged['limit'])}{judged['unit']}"
    return [limit, number(judged["measured"]), "met" if judged["met"] else "NOT MET"]
