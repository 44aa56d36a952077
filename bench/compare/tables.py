"""The results as Markdown, aligned so that it also reads well on a terminal."""

from results import Results, Section, Spread, number
from targets import Target, goal_cells
from workloads import RECORDERS, RINGSTRESS

RECORDER_COLUMNS = {
    "events": "events",
    "missing": "missing",
    "cpu_ns": "CPU ns/event",
    "steady_cpu_ns": "steady",
    "core_percent": "% of a core",
    "slowdown": "slowdown",
    "bytes_per_event": "bytes/event",
    "memory_mib": "peak MiB",
    "own_memory_mib": "less rings",
    "finish_ms": "INT to file, ms",
    "stop_ms": "to exit",
    "elapsed_ms": "start to exit, ms",
}
STRESS_COLUMNS = {
    "ratio": "ratio",
    "records_per_s": "records/s",
    "read_ns": "read, ns",
    "merge_ns": "merge",
    "compress_ns": "compress",
    "write_ns": "write",
    "pipeline_ns": "pipeline",
    "reference_ns": "reference",
}
METHOD = """\
Each figure is the median of the rounds, with half their range as a share of it.

- missing: numbered calls that are not in the files, for the storm; else the losses that the files report
  (for perf only its LOST records, which are rings that overflowed).
- CPU: all threads of the recorder, over the events made, missing ones included. `steady` and `% of a core` count only
  while the workload runs, so they leave out what a recorder puts off until the end.
- slowdown: the workload's time over its time unrecorded. bytes/event: on disk, over the events kept.
- INT to file: until the last output file is closed or renamed.
- Recorders are started apart from the workload, which waits until they answer on a --control pipe; perf is started
  with `-D -1` and enabled there. A recorder's own system calls are events like any other."""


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
    titles = STRESS_COLUMNS if RINGSTRESS in rows else RECORDER_COLUMNS
    shown = [key for key in titles if any(key in row["figures"] for row in rows.values())]
    body = [[recorder, *(cell(row["figures"].get(key)) for key in shown)] for recorder, row in rows.items()]
    return f"**{name}**: {section['about']}.\n\n" + table([["", *(titles[key] for key in shown)], *body])


def targets_table(targets: list[Target]) -> str:
    head = ["target", "must reach", "measured", "met?", "push toward", "measured", "met?"]
    body = [[target["measure"], *goal_cells(target["must"]), *goal_cells(target["push"])] for target in targets]
    musts = [target["must"]["met"] for target in targets if target["must"]]
    return f"{table([head, *body])}\n\n{sum(musts)} of the {len(musts)} measured must-reach targets are met."


def render(results: Results, targets: list[Target]) -> str:
    settings = {**results["machine"], "rounds": str(results["rounds"]), "scale": f"{results['scale']:g}"}
    parts = [
        "; ".join(f"{key}: {value}" for key, value in settings.items()),
        METHOD,
        "\n".join(f"- {name}: {about}" for name, about in RECORDERS.items()),
        *(section_table(name, section) for name, section in results["workloads"].items()),
        targets_table(targets),
        *(f"FAILED: {failure}" for failure in results["failures"]),
    ]
    return "\n\n".join(parts) + "\n"
