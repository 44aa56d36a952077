"""One self-contained SVG: a row for each busy workload, a column for each cost, a bar for each recorder."""

from collections.abc import Iterator
from html import escape

from results import Results, Spread, find, number
from workloads import BUSY, FASTREC, PERF, TUNED, UNWOUND

SERIES = {
    FASTREC: ("fastrec", "#0b6fb8"),
    TUNED: ("perf, tuned: unsorted, never rotates", "#e39422"),
    PERF: ("perf, defaults", "#a3a9b0"),
}
PANELS = {
    "steady_cpu_ns": "Steady CPU, ns per event",
    "bytes_per_event": "File, bytes per event",
    "finish_ms": "INT to finished file, ms",
    "missing": "Events missing",
}
CAPTIONS = {
    "storm": "one tracepoint",
    "compile": "syscalls and sched",
    "callgraph-z": "-g -z at 25 kHz",
    "callgraph": "-g at 25 kHz, plain",
    "python": "dwarf, -z",
    "cc1": "dwarf, -z",
    "clang-format": "dwarf, -z",
    "rotation": "storm, each 100 ms",
}
INK, FAINT, RULE = "#1f2328", "#59636e", "#d8dee4"
MARGIN, LEFT, TOP = 20, 150, 112
PANEL_WIDTH, BAR_WIDTH, BAR_PITCH, ROW_HEIGHT = 200, 130, 17, 69
WIDTH = LEFT + PANEL_WIDTH * len(PANELS) + MARGIN


def text(x: float, y: float, content: str, size: int = 12, colour: str = INK, bold: bool = False) -> str:
    weight = ' font-weight="bold"' if bold else ""
    return f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" fill="{colour}"{weight}>{escape(content)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def bars(x: float, y: float, spreads: dict[str, Spread | None]) -> Iterator[str]:
    scale = BAR_WIDTH / (max((spread["max"] for spread in spreads.values() if spread), default=0) or 1)
    yield box(x - 1, y - 2, 1, BAR_PITCH * len(spreads), RULE)
    for place, (recorder, spread) in enumerate(spreads.items()):
        if not spread:
            continue
        top = y + place * BAR_PITCH
        yield box(x, top, max(spread["median"] * scale, 1 if spread["median"] else 0), 13, SERIES[recorder][1])
        yield box(x + spread["min"] * scale, top + 6, (spread["max"] - spread["min"]) * scale, 1, INK)
        yield text(x + spread["max"] * scale + 5, top + 11, number(spread["median"]), bold=recorder == FASTREC)


def heading() -> Iterator[str]:
    yield text(MARGIN, 32, "What the recorder costs: fastrec beside perf record", 18, bold=True)
    x: float = MARGIN
    for label, colour in SERIES.values():
        yield box(x, 48, 13, 13, colour)
        yield text(x + 19, 59, label, 13)
        x += 50 + 7 * len(label)
    for column, title in enumerate(PANELS.values()):
        yield text(LEFT + column * PANEL_WIDTH, TOP - 18, title, bold=True)


def charted_workloads(results: Results) -> list[str]:
    return [name for name in (*BUSY, *UNWOUND) if any(find(results, name, recorder, "steady_cpu_ns") for recorder in SERIES)]


def draw(results: Results) -> str:
    names = charted_workloads(results)
    bottom = TOP + ROW_HEIGHT * len(names)
    height = bottom + 46
    shapes = [box(0, 0, WIDTH, height, "#ffffff"), *heading()]
    for row, name in enumerate(names):
        y = TOP + row * ROW_HEIGHT
        shapes.append(box(MARGIN, y - 10, WIDTH - 2 * MARGIN, 1, RULE))
        shapes += [text(MARGIN, y + 20, name, 14, bold=True), text(MARGIN, y + 36, CAPTIONS[name], 11, FAINT)]
        for column, figure in enumerate(PANELS):
            spreads = {recorder: find(results, name, recorder, figure) for recorder in SERIES}
            shapes += bars(LEFT + column * PANEL_WIDTH, y, spreads)
    method = (
        f"Shorter is better. Each group has its own scale, from 0. Bars are medians of {results['rounds']} "
        "interleaved rounds; thin lines span them. A bar without one ran once."
    )
    machine = ", ".join(results["machine"][key] for key in ("cpu", "kernel", "perf"))
    shapes += [text(MARGIN, bottom + 12, method, 11, FAINT), text(MARGIN, bottom + 29, machine, 11, FAINT)]
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
        'font-family="Helvetica, Arial, sans-serif" role="img">'
    )
    return "\n".join([start, "<title>The costs of fastrec and perf record</title>", *shapes, "</svg>"]) + "\n"
