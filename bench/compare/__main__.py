"""Runs fastrec, fastread and perf on the same workloads in interleaved rounds, and judges the speed targets."""

import argparse
import json
import os
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import baseline
import chart
import tables
import targets
import trials
from probes import Failure
from processes import Site
from results import Results, add_round, add_slowdowns, describe_machine
from workloads import BASELINE, NO_RECORDERS, RECORDERS, ROOT, Reading, Stress, Workload, all_workloads

SCRATCH_BYTES = 3 * 10**9  # at scale 1; the largest recording is default perf's of the storm

EPILOG = """\
It prints Markdown, and leaves results.md, results.json and chart.svg in the output folder. The exit status is 1 if a
measurement failed; a target that is not met is only reported. Run it as root, on a quiet machine."""


def names_among(known: list[str], groups: dict[str, list[str]]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        chosen = [name for word in text.replace(",", " ").split() for name in groups.get(word, [word])]
        if not chosen or not set(chosen) <= set(known):
            raise argparse.ArgumentTypeError(f"'{text}' is unknown; give some of {','.join([*known, *groups])}")
        return chosen

    return names


def parse_arguments() -> argparse.Namespace:
    workloads = {workload.name: workload.about for workload in all_workloads(ROOT, 1)}
    groups = {"reader": [workload.name for workload in all_workloads(ROOT, 1) if isinstance(workload, Reading)]}
    listed = workloads | {name: "all of " + ", ".join(members) for name, members in groups.items()}
    lists = (
        f"{title}:\n" + "".join(f"  {name:15}{about}\n" for name, about in entries.items())
        for title, entries in (("workloads", listed), ("recorders", RECORDERS))
    )
    parser = argparse.ArgumentParser(
        prog="bench/compare",
        description=__doc__,
        epilog="\n".join([*lists, EPILOG]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("-w", "--workloads", type=names_among([*workloads], groups), default=[*workloads], metavar="A,B", help="(all)")
    add("-r", "--recorders", type=names_among([*RECORDERS], {}), default=[*RECORDERS], metavar="A,B", help="(all)")
    add("-n", "--rounds", type=int, default=3, metavar="N", help="(3; five or more give 95%% confidence)")
    add("--scale", type=float, default=1, metavar="X", help="multiplies the length of each workload (1)")
    add("--build", type=Path, default=ROOT / "build", metavar="DIR", help="where the programs are (build)")
    add("-o", "--output", type=Path, metavar="DIR", help="where the results go (bench/results in the build folder)")
    add("--scratch", type=Path, metavar="DIR", help="where recordings go meanwhile, up to 3 GB (TMPDIR)")
    add("--new-perf", metavar="PATH", help="a perf 7, to read stack dumps with besides the one on PATH")
    add("--load", type=Path, metavar="JSON", help="measure nothing: make the tables and chart from earlier results")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not 0 < arguments.scale <= 1000:
        parser.error("give --rounds at least 1, and --scale above 0 and up to 1000")
    return arguments


def schedule(workloads: list[Workload], chosen: list[str], rounds: int) -> Iterator[tuple[int, Workload, str]]:
    """The order of the recorders turns from round to round, so that none always follows the same other."""
    for index in range(rounds):
        for workload in workloads:
            candidates = workload.recorders if index else workload.recorders + workload.once
            recorders = [recorder for recorder in candidates if recorder in (*chosen, *NO_RECORDERS)]
            turn = index // 2 % max(len(recorders), 1) if len(recorders) > 2 else 0
            ordered = recorders[turn:] + recorders[:turn]
            for recorder in reversed(ordered) if index % 2 else ordered:
                yield index, workload, recorder


def build_baseline(build: Path, skipped: list[str]) -> Path | None:
    print(f"Building the baseline, commit {baseline.NAME}", file=sys.stderr)
    try:
        return baseline.build(ROOT, baseline.COMMIT, build / "bench")
    except baseline.NoHistory as reason:
        skipped.append(
            f"file sizes and the merger's CPU against commit {baseline.NAME}, which git cannot give ({reason}); "
            "use a clone with the whole history"
        )
        print(f"SKIPPED: {skipped[-1]}", file=sys.stderr)
        return None


def check_room(scratch: Path, scale: float) -> None:
    free, needed = shutil.disk_usage(scratch).free, SCRATCH_BYTES * scale
    if free < needed:
        raise Failure(f"{scratch.parent} has {free / 1e9:.1f} GB free of {needed / 1e9:.1f} needed; see --scratch")


def measure(arguments: argparse.Namespace) -> Results:
    build = arguments.build.resolve()
    workloads = [each for each in all_workloads(build, arguments.scale) if each.name in arguments.workloads]
    # A recording that is read has its rounds in a row, so that only one is on the disk and in the page cache.
    batches: list[list[Workload]] = [[each for each in workloads if not isinstance(each, Reading)]]
    batches += [[each] for each in workloads if isinstance(each, Reading)]
    runs = [run for batch in batches for run in schedule(batch, arguments.recorders, arguments.rounds)]
    if not runs:
        raise Failure("none of those recorders runs those workloads; see --help")
    if os.geteuid() and not all(isinstance(workload, Stress) for workload in workloads):
        raise Failure("recording the whole machine needs root; use sudo, or choose only ringstress's workloads")

    skipped: list[str] = []
    baseline_build = build_baseline(build, skipped) if any(recorder == BASELINE for *_, recorder in runs) else None
    runs = [run for run in runs if baseline_build or run[2] != BASELINE]
    results: Results = {
        "machine": describe_machine(build),
        "rounds": arguments.rounds,
        "scale": arguments.scale,
        "workloads": {},
        "skipped": skipped,
        "failures": [],
    }
    with tempfile.TemporaryDirectory(prefix="fastrec-bench-", dir=arguments.scratch) as scratch:
        perfs = ("perf", arguments.new_perf) if arguments.new_perf else ("perf",)
        site = Site(build, baseline_build, Path(scratch).resolve(), perfs)
        check_room(site.scratch, arguments.scale)
        for done, (index, workload, recorder) in enumerate(runs):
            label, start = f"round {index + 1}, {workload.name}, {recorder}", time.monotonic()
            print(f"[{done + 1}/{len(runs)}] {label}: ", end="", file=sys.stderr, flush=True)
            try:
                figures = trials.run(site, workload, recorder)
            except Failure as failure:
                print(f"FAILED: {failure}", file=sys.stderr)
                results["failures"].append(f"{label}: {failure}")
                continue
            print(f"{time.monotonic() - start:.1f} s", file=sys.stderr)
            section = results["workloads"].setdefault(workload.name, {"about": workload.about, "recorders": {}})
            command = trials.describe(workload, recorder)
            row = section["recorders"].setdefault(recorder, {"command": command, "figures": {}})
            add_round(row, index + 1, figures)
    add_slowdowns(results)
    return results


def load(path: Path) -> Results:
    try:
        results: Results = json.loads(path.read_text())
        tables.render(results, [])
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Failure(f"{path} does not hold results; give --load a results.json") from None
    return results


def publish(results: Results, folder: Path) -> None:
    judged = targets.judge(results)
    text = tables.render(results, judged)
    print(text, end="", flush=True)
    (folder / "results.md").write_text(text, encoding="utf-8")
    (folder / "results.json").write_text(json.dumps({**results, "targets": judged}, indent=1) + "\n")
    (folder / "chart.svg").unlink(missing_ok=True)
    if chart.charted_workloads(results):
        (folder / "chart.svg").write_text(chart.draw(results), encoding="utf-8")
    print(f"The results are in {folder}", file=sys.stderr)


def main() -> int:
    arguments = parse_arguments()
    # The recorders have sessions of their own, and only unwinding ends them.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        folder = arguments.output or arguments.build / "bench/results"
        folder.mkdir(parents=True, exist_ok=True)
        results = load(arguments.load) if arguments.load else measure(arguments)
        publish(results, folder)
    except (Failure, OSError) as failure:
        print(f"bench/compare: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 1 if results["failures"] else 0


if __name__ == "__main__":
    sys.exit(main())
