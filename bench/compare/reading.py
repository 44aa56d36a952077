"""One run of a reader on a recording. It fails if the reader's answer is wrong."""

import json
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import answers
import probes
from probes import Failure
from processes import Figures, Process, Site, check_status, running
from recordings import count_samples, recording_of
from stacks import output_of
from workloads import FASTREAD, Flame, Reading, Report

PERF_REPORT = ["perf", "report", "--stdio", "-f", "-n", "--no-children", "-g", "none", "-t", "\t", "-s", "comm,dso,sym"]
PERF_SCRIPT = ["perf", "script", "-f", "--no-inline", "-F", "comm,ip,sym"]  # no more than the graph needs
DEBIAN_FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
WINDOW_REPEATS = 9
WINDOW_SHARE = 5  # as a minute is of five


@contextmanager
def measured(site: Site, argv: list[str], figures: Figures, **options: Any) -> Iterator[Process]:
    """GNU time starts the program, because a child of this process would count Python's memory as its own."""
    peak, start = site.scratch / "peak", time.monotonic()
    with running(site, ["time", "-f", "%M", "-o", str(peak), *argv], **options) as process:
        yield process
        usage = probes.reap(process)
        figures |= {"wall_s": time.monotonic() - start, "cpu_s": usage.ru_utime + usage.ru_stime}
        check_status(process, 0)
    figures["peak_mib"] = int(peak.read_text()) / 1024


def measure(site: Site, argv: list[str]) -> tuple[Figures, str]:
    """What the program costs, and what it prints."""
    figures: Figures = {}
    printed = site.output / "printed"
    with printed.open("wb") as out, measured(site, argv, figures, stdout=out):
        pass
    return figures, printed.read_text(errors="replace")


def fastread(site: Site, *arguments: str | Path) -> list[str]:
    return [str(site.build / FASTREAD), *map(str, arguments)]


def expect_samples(what: str, found: int, expected: int) -> Figures:
    if found != expected or not found:
        raise Failure(f"{what} has {found:,} samples of {expected:,}")
    return {"samples": found}


def run_report(site: Site, data: Path, reader: str) -> Figures:
    figures, text = measure(site, fastread(site, "report", "--json", data))
    rows = ours = answers.fastread_rows(text)
    if reader != FASTREAD:
        figures, text = measure(site, [*PERF_REPORT, "-i", str(data)])
        rows = answers.perf_rows(text)
        figures["agreeing_percent"] = 100 * (rows & ours).total() / max(rows.total(), 1)
    return figures | expect_samples("the report", rows.total(), count_samples(site, data))


def run_perf_flame(site: Site, data: Path) -> tuple[Figures, int]:
    """Without wall time, which the folding would be part of."""
    script: Figures = {}
    folded = site.output / "folded"
    with measured(site, [*PERF_SCRIPT, "-i", str(data)], script, stdout=subprocess.PIPE) as perf:
        assert perf.stdout
        with folded.open("wb") as out:
            stacks = answers.fold(perf.stdout, out)
    drawing, svg = measure(site, ["perl", shutil.which("flamegraph.pl") or DEBIAN_FLAMEGRAPH, str(folded)])
    figures = {
        "stacks": stacks,
        "cpu_s": script["cpu_s"] + drawing["cpu_s"],
        "script_cpu_s": script["cpu_s"],
        "peak_mib": max(script["peak_mib"], drawing["peak_mib"]),
    }
    return figures, answers.picture_samples(svg)


def run_flame(site: Site, data: Path, reader: str) -> Figures:
    if reader == FASTREAD:
        page = site.output / "flame.html"
        figures, _ = measure(site, fastread(site, "flame", "-o", page, data))
        samples = answers.page_samples(page.read_text())
    else:
        figures, samples = run_perf_flame(site, data)
    return figures | expect_samples("the flame graph", samples, count_samples(site, data))


def choose_window(site: Site, folder: Path) -> tuple[Path, list[str]]:
    """A file from the middle of the run, and the report of its middle. A stalled workload may leave one empty."""
    files = sorted(folder.glob("perf.data.2*"))
    for own in files[len(files) // 2 :] + files[: len(files) // 2]:
        (listed,) = json.loads(output_of(site, fastread(site, "list", "--json", own)))["files"]
        if not listed["samples"]:
            continue
        start, end = (datetime.fromisoformat(re.sub(r"(\.\d{6})\d+", r"\1", listed[key])) for key in ("start", "end"))
        length = (end - start) / WINDOW_SHARE
        since = start + length * (WINDOW_SHARE // 2)
        window = ["--since", since.isoformat(), "--until", (since + length).isoformat()]
        with running(site, fastread(site, "check", "--json", own, *window), stdout=subprocess.PIPE) as check:
            if json.loads(check.communicate()[0] or "{}").get("samples"):
                return own, fastread(site, "report", "--json", *window)
    raise Failure("no file has samples in its middle")


def run_window(site: Site, folder: Path) -> Figures:
    """The file alone is given the window too, so that both name the same samples."""
    own, report = choose_window(site, folder)
    file_samples = count_samples(site, own)
    seconds: dict[Path, list[float]] = {folder: [], own: []}
    rows = {}
    for source in [folder, own] * WINDOW_REPEATS:
        figures, text = measure(site, [*report, str(source)])
        seconds[source].append(figures["wall_s"])
        rows[source] = answers.fastread_rows(text)
    if rows[folder] != rows[own] or not 0 < rows[own].total() < file_samples:
        found = f"{rows[folder].total():,} samples in the folder, and {rows[own].total():,} in its file"
        raise Failure(f"the window has {found} of {file_samples:,}, or their rows differ")
    return {
        "samples": rows[folder].total(),
        "file_samples": file_samples,
        "folder_ms": statistics.median(seconds[folder]) * 1e3,
        "file_ms": statistics.median(seconds[own]) * 1e3,
    }


def run(site: Site, workload: Reading, reader: str) -> Figures:
    data = recording_of(site, workload)
    if isinstance(workload, Report):
        return run_report(site, data, reader)
    return run_flame(site, data, reader) if isinstance(workload, Flame) else run_window(site, data)


def describe(workload: Reading, reader: str) -> str:
    if isinstance(workload, Report):
        return "fastread report --json" if reader == FASTREAD else " ".join(PERF_REPORT).replace("\t", "TAB")
    if isinstance(workload, Flame):
        return "fastread flame" if reader == FASTREAD else " ".join(PERF_SCRIPT) + " | FOLDING | flamegraph.pl"
    return "fastread report --json --since TIME --until TIME"
