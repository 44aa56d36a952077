"""The project's speed targets, each beside what was measured. One whose figures were not measured is left out."""

import math
from collections.abc import Iterator
from typing import TypedDict

import baseline
from results import Results, by_round, find
from verdicts import Goal, Rule, goal
from workloads import (
    BASELINE,
    BUSY,
    DUMPS,
    FASTREAD,
    FASTREC,
    KERNEL,
    PERF,
    PERF_TOOLS,
    RINGSTRESS,
    TUNED,
    UNWOUND,
    Report,
    reading_workloads,
)

OF_BASELINE = f"x {baseline.NAME}"


class Target(TypedDict):
    measure: str
    must: Goal | None
    push: Goal | None


def target(measure: str, must: Goal | None, push: Goal | None = None) -> Target:
    return {"measure": measure, "must": must, "push": push}


def rounds(results: Results, workload: str, figure: str, recorder: str = FASTREC) -> list[float]:
    return [*by_round(results, workload, recorder, figure).values()]


def ratios(over: dict[str, float], under: dict[str, float]) -> list[float]:
    """One for each round that has both figures."""
    return [over[key] / under[key] if under[key] else math.inf for key in over if key in under]


def against(results: Results, workload: str, figure: str, peer: str, recorder: str = FASTREC) -> list[float]:
    return ratios(by_round(results, workload, recorder, figure), by_round(results, workload, peer, figure))


def cpu_targets(results: Results) -> Iterator[Target]:
    for name, peer in BUSY.items():
        cpu = against(results, name, "steady_cpu_ns", peer)
        yield target(f"steady CPU per event, {name}", goal(cpu, 0.9, f"x {peer}"), goal(cpu, 0.6, f"x {peer}"))


def unwinding_targets(results: Results) -> Iterator[Target]:
    for name in UNWOUND:
        cpu, size = (against(results, name, figure, TUNED) for figure in ("steady_cpu_ns", "bytes_per_event"))
        speed = against(results, name, "stacks_ms", FASTREC, TUNED)
        yield target(f"steady CPU per event, {name}", goal(cpu, 0.5, "x tuned"), goal(cpu, 0.2, "x tuned"))
        yield target(f"bytes per event, {name}", goal(size, 0.15, "x tuned"), goal(size, 0.05, "x tuned"))
        yield target(
            f"speed from INT to stacks, {name}",
            goal(speed, 10, "x tuned", at_least=True),
            goal(speed, 50, "x tuned", at_least=True),
        )
        agreeing = rounds(results, name, "agreeing_percent", DUMPS)
        yield target(f"chains that are perf's or longer, {name}", goal(agreeing, 99.9, "%", Rule.WORST, at_least=True))


def merger_targets(results: Results) -> Iterator[Target]:
    for rings, push_ns in ((8, 7), (256, 15)):
        name = f"pipeline{rings}"
        yield target(
            f"merger's CPU per record, {rings} rings",
            goal(against(results, name, "merge_ns", BASELINE, RINGSTRESS), 0.5, OF_BASELINE),
            goal(rounds(results, name, "merge_ns", RINGSTRESS), push_ns, " ns"),
        )
    yield target("merger's share of the CPU, storm", goal(rounds(results, "storm", "merger_percent"), 20, "%"))


def size_targets(results: Results) -> Iterator[Target]:
    for name in BUSY:
        yield target(
            f"bytes per event, {name}",
            goal(against(results, name, "bytes_per_event", BASELINE), 1.05, OF_BASELINE),
            goal(against(results, name, "bytes_per_event", TUNED), 1, "x tuned"),
        )


def mapping_targets(results: Results) -> Iterator[Target]:
    for step in ("record", "read"):
        many, few = (by_round(results, "mappings", FASTREC, f"{step}_{size}_ms") for size in ("many", "few"))
        yield target(f"four times the mappings: CPU to {step}", goal(ratios(many, few), 5, "x"))


def footprint_targets(results: Results) -> Iterator[Target]:
    def rule(name: str) -> Rule:
        return Rule.WORST if name == "long" else Rule.BOUND  # it runs once

    yield target("idle: CPU", goal(rounds(results, "idle", "core_percent"), 0.08, "% of a core"))
    for name in (*BUSY, *UNWOUND, "build", "waits", "waits-dwarf", "idle", "long", "mappings"):
        yield target(f"events lost in any round, {name}", goal(rounds(results, name, "missing"), 0, "", Rule.WORST))
    yield target("idle: resident, with rings", goal(rounds(results, "idle", "memory_mib"), 16, " MiB"))
    for name in ("storm", "long"):
        memory = rounds(results, name, "own_memory_mib")
        yield target(f"peak memory apart from rings, {name}", goal(memory, 64, " MiB", rule(name)))
    yield target(
        "`-a -- true`, start to exit",
        goal(against(results, "startup", "elapsed_ms", PERF), 0.25, "x perf"),
        goal(rounds(results, "startup", "elapsed_ms"), 15, " ms"),
    )
    for name in (*BUSY, *UNWOUND, "idle", "long"):
        yield target(f"INT to finished file, {name}", goal(rounds(results, name, "finish_ms"), 50, " ms", rule(name)))


def slowdown_targets(results: Results) -> Iterator[Target]:
    """A tie is enough: the limit is half the range of the peer's rounds. fastrec's own spread earns it nothing."""
    for name, peer in BUSY.items():
        theirs, kernel = find(results, name, peer, "workload_s"), find(results, name, KERNEL, "workload_s")
        noise = (theirs["max"] - theirs["min"]) / 2 / theirs["median"] if theirs else 0
        over_kernel = [seconds / kernel["median"] for seconds in rounds(results, name, "workload_s")] if kernel else []
        yield target(
            f"workload's time, within noise, {name}",
            goal(against(results, name, "workload_s", peer), 1 + noise, f"x {peer}", Rule.MEDIAN),
            goal(over_kernel, 1.05, "x kernel"),
        )


def ringstress_targets(results: Results) -> Iterator[Target]:
    for rings, must, push in ((8, 1.5, 1.2), (256, 2, 1.5)):
        ratio = rounds(results, f"pipeline{rings}", "ratio", RINGSTRESS)
        yield target(f"pipeline's CPU, {rings} rings", goal(ratio, must, "x zstd"), goal(ratio, push, "x zstd"))
    for rings in (8, 256):
        speeds = [speed / 1e6 for speed in rounds(results, f"merge{rings}", "records_per_s", RINGSTRESS)]
        yield target(
            f"speed of the merge alone, {rings} rings",
            goal(rounds(results, f"merge{rings}", "ratio", RINGSTRESS), 3, "x heap", at_least=True),
            goal(speeds, 100, " M/s", at_least=True),
        )
    ratio = rounds(results, "idle256", "ratio", RINGSTRESS)
    yield target("CPU with 255 of 256 rings idle", goal(ratio, 1.2, "x 1 ring"))


def reader_targets(results: Results) -> Iterator[Target]:
    for name in (workload.name for workload in reading_workloads(1) if isinstance(workload, Report)):
        speed = against(results, name, "cpu_s", FASTREAD, PERF_TOOLS)
        yield target(f"speed of reading, {name}", goal(speed, 2, "x perf", at_least=True))
    theirs = find(results, "flame", PERF_TOOLS, "cpu_s")
    speed = [theirs["median"] / seconds for seconds in rounds(results, "flame", "wall_s", FASTREAD)] if theirs else []
    yield target("speed of a flame graph", goal(speed, 10, "x perf", at_least=True))
    yield target("peak memory of a flame graph", goal(rounds(results, "flame", "peak_mib", FASTREAD), 300, " MiB"))
    folder, file = (by_round(results, "window", FASTREAD, f"{source}_ms") for source in ("folder", "file"))
    yield target("a window out of a folder of files", goal(ratios(folder, file), 2, "x its file"))


GROUPS = (
    cpu_targets,
    unwinding_targets,
    merger_targets,
    size_targets,
    mapping_targets,
    footprint_targets,
    slowdown_targets,
    ringstress_targets,
    reader_targets,
)


def judge(results: Results) -> list[Target]:
    return [each for group in GROUPS for each in group(results) if each["must"] or each["push"]]
