"""What the readers print, as counts of samples that can be compared."""

import json
import re
from collections import Counter
from typing import IO

from probes import MIB, Failure

Rows = Counter[tuple[str, str, str]]  # by command, image and symbol

PERF_ROW = re.compile(r"\s*[\d.]+%\s*\t\s*(\d+)\s*\t(.*?)\s*\t(.*?)\s*\t\[(.)\] (.*?)\s*")
SCRIPT_ADDRESS = re.compile(rb"\n\t *[0-9a-f]+ ")


def perf_rows(report: str) -> Rows:
    counts: Rows = Counter()
    for line in report.splitlines():
        if row := PERF_ROW.fullmatch(line):
            samples, command, image, _, symbol = row.groups()
            counts[command, image, "" if re.fullmatch(r"0x[0-9a-f]+|0+", symbol) else symbol] += int(samples)
    return counts


def fastread_rows(report: str) -> Rows:
    counts: Rows = Counter()
    for event in json.loads(report)["events"]:
        for row in event["rows"]:
            counts[row["comm"], row["dso"], row["sym"] or ""] += row["samples"]
    return counts


def fold(script: IO[bytes], folded: IO[bytes]) -> int:
    """Turns `perf script -F comm,ip,sym` into flamegraph.pl's input. Returns the number of distinct stacks."""
    counts: Counter[bytes] = Counter()
    rest = b""
    while chunk := script.read(MIB):
        whole, _, rest = (rest + chunk).rpartition(b"\n\n")
        counts.update(SCRIPT_ADDRESS.sub(b"\t", whole).split(b"\n\n") if whole else ())
    for stack, count in counts.items():
        command, *frames = stack.replace(b";", b":").split(b"\t")
        folded.write(b"%s %d\n" % (b";".join([command.strip(), *reversed(frames)]), count))
    return len(counts)


def picture_samples(svg: str) -> int:
    """Of flamegraph.pl's picture."""
    found = re.search(r"\ball \(([\d,]+) samples, 100%", svg)
    if not found:
        raise Failure("flamegraph.pl drew no graph")
    return int(found[1].replace(",", ""))


def page_samples(html: str) -> int:
    """Of fastread's page, as it added them up while writing them."""
    found = re.search(r'data-samples="(\d+)"', html)
    if not found:
        raise Failure("fastread's page holds no profile")
    return int(found[1])
