"""The results as Markdown, aligned so that it also reads well on a terminal."""

from results import Results, Section, Spread, number
from targets import Target
from verdicts import LEAST_ROUNDS, MET, UNCLEAR, Goal, bound_rank
from workloads import FASTREAD, RECORDERS, RINGSTRESS

RECORDER_COLUMNS = {
    "events": "events",
    "missing": "missing",
    "steady_cpu_ns": "steady CPU, ns/event",
    "put_off_cpu_ns": "put off",
    "cpu_ns": "whole run",
    "merger_percent": "merger, %",
    "core_percent": "% of a core",
    "slowdown": "slowdown",
    "bytes_per_event": "bytes/event",
    "memory_mib": "peak MiB",
    "own_memory_mib": "less rings",
    "finish_ms": "INT to file, ms",
    "stop_ms": "to exit",
    "stacks_ms": "to stacks",
    "agreeing_percent": "% as perf unwinds",
    "elapsed_ms": "start to exit, ms",
    "record_few_ms": "record few, ms",
    "record_many_ms": "record many",
    "read_few_ms": "read few",
    "read_many_ms": "read many",
}
STRESS_COLUMNS = {
    "ratio": "ratio",
    "records_per_s": "records/s",
    "read_ns": "read, ns",
    "merge_ns": "merge",
    "compress_ns": "gather, compress",
    "write_ns": "write",
    "other_ns": "other",
    "pipeline_ns": "pipeline",
    "reference_ns": "reference",
}
READER_COLUMNS = {
    "samples": "samples",
    "stacks": "distinct stacks",
    "agreeing_percent": "% in fastread's row",
    "cpu_s": "CPU, s",
    "script_cpu_s": "of that, perf script",
    "wall_s": "wall, s",
    "peak_mib": "peak MiB",
    "file_samples": "in its file",
    "folder_ms": "from the folder, ms",
    "file_ms": "from its file",
}
METHOD = """\
Each figure is the median of the rounds, with half their range as a share of it.

- missing: numbered calls that are not in the files, for the storm; else the losses that the files report
  (for perf only its LOST records, which are rings that overflowed).
- CPU: all threads of the recorder, io_uring's among them, over the events made, missing ones included. `steady` is the
  CPU while the workload runs, plus what is `put off`: the CPU from then until the recorder exits, less that of stopping
  an empty recording. `whole run` includes starting and stopping. `merger` and `% of a core` count only while the
  workload runs.
- slowdown: the workload's time over its time unrecorded. bytes/event: on disk, over the events kept.
- INT to file: until the last output file is closed or renamed.
- to stacks: from INT until `fastread report --folded` or the faster `perf script --no-inline` has printed all.
- Recorders are started apart from the workload, which waits until they answer on a --control pipe; perf is started
  with `-D -1` and enabled there. Those that are shown only for comparison run in the first round alone.
- A reader fails unless its result has every sample. perf's flame graph runs in the first round alone, and costs the CPU
  of `perf script` and flamegraph.pl, not of the folding between them; that is held against fastread's wall time."""


def table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in (rows[0], rule, *rows[1:]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def cell(spread: Spread | None) -> str:
    if not spread:
        return ""
    if spread["min"] == spread["max"]:
        return number(spread["median"])
    if not spread["median"]:
        return f"0 (to {number(spread['max'])})"
    return f"{number(spread['median'])} ±{(spread['max'] - spread['min']) / 2 / spread['median']:.0%}"


def section_table(name: str, section: Section) -> str:
    rows = section["recorders"]
    titles = STRESS_COLUMNS if RINGSTRESS in rows else READER_COLUMNS if FASTREAD in rows else RECORDER_COLUMNS
    shown = [key for key in titles if any(key in row["figures"] for row in rows.values())]
    body = [[recorder, *(cell(row["figures"].get(key)) for key in shown)] for recorder, row in rows.items()]
    return f"**{name}**: {section['about']}.\n\n" + table([["", *(titles[key] for key in shown)], *body])


def goal_cells(goal: Goal | None) -> list[str]:
    if not goal:
        return ["", "", "", ""]
    limit = f"{'>=' if goal['at_least'] else '<='} {number(goal['limit'])}{goal['unit']}"
    return [limit, number(goal["median"]), number(goal["bound"]), goal["verdict"]]


def explain_verdicts(rounds: int) -> str:
    skipped, confidence = bound_rank(rounds)
    which = f"the worst round but {skipped}" if skipped else "the worst round"
    return (
        f"Each ratio is taken within a round. `bound` is {which} of {rounds}: the true median is no worse, with "
        f"{confidence:.0%} confidence.\nA target is met if its bound is within the limit, over at least {LEAST_ROUNDS} "
        f"rounds, and {UNCLEAR} if only its median is.\nLosses, and the `long` run, are judged by their worst round. "
        "The workload's time, whose limit allows for noise, is judged by its median."
    )


def targets_table(targets: list[Target]) -> str:
    head = ["target", "must reach", "median", "bound", "verdict", "push toward", "median", "bound", "verdict"]
    body = [[target["measure"], *goal_cells(target["must"]), *goal_cells(target["push"])] for target in targets]
    musts = [target["must"]["verdict"] for target in targets if target["must"]]
    return f"{table([head, *body])}\n\n{musts.count(MET)} of the {len(musts)} measured must-reach targets are met."


def render(results: Results, targets: list[Target]) -> str:
    settings = {**results["machine"], "rounds": str(results["rounds"]), "scale": f"{results['scale']:g}"}
    parts = [
        "; ".join(f"{key}: {value}" for key, value in settings.items()),
        METHOD,
        "\n".join(f"- {name}: {about}" for name, about in RECORDERS.items()),
        *(section_table(name, section) for name, section in results["workloads"].items()),
        explain_verdicts(results["rounds"]),
        targets_table(targets),
        *(f"SKIPPED: {what}" for what in results["skipped"]),
        *(f"FAILED: {failure}" for failure in results["failures"]),
    ]
    return "\n\n".join(parts) + "\n"
