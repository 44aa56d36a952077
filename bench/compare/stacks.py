"""What is measured of a recording with --call-graph dwarf, once its recorder has ended."""

import re
import subprocess
import time
from pathlib import Path

from probes import Failure
from processes import Figures, Site, check_status, running

PERF_FRAME = re.compile(r"^\s+([0-9a-f]+) \((.*)\)$", re.MULTILINE)
KERNEL_ADDRESSES = 1 << 63


def output_of(site: Site, argv: list[str]) -> str:
    with running(site, argv, stdout=subprocess.PIPE) as process:
        text = process.communicate()[0]
        check_status(process, 0)
    return text.decode(errors="replace")


def seconds_to_print(site: Site, argv: list[str]) -> float:
    """Into a file, which must not stay empty."""
    printed, start = site.scratch / "printed", time.monotonic()
    with printed.open("wb") as out, running(site, argv, stdout=out) as process:
        check_status(process, 0)
    seconds = time.monotonic() - start
    if not printed.stat().st_size:
        raise Failure(f"{argv!r} printed nothing")
    printed.unlink()
    return seconds


def reading_seconds(site: Site, by_perf: bool) -> float:
    """perf is spared the folding, and the faster of its releases counts."""
    if not by_perf:
        return seconds_to_print(site, [str(site.build / "fastread"), "report", "--folded"])
    return min(seconds_to_print(site, [perf, "script", "--no-inline"]) for perf in site.perfs)


def perf_chains(site: Site) -> dict[int, list[str]]:
    """By time. What perf gives from its first address that nothing maps is left out, as it is no frame."""
    argv = [site.perfs[-1], "script", "--no-inline", "--ns", "--max-stack", "2000", "-F", "time,ip,dso"]
    chains = {}
    for sample in output_of(site, argv).split("\n\n"):
        if stamp := re.match(r"\s*(\d+)\.(\d+):", sample):
            frames = [(int(address, 16), Path(image).name) for address, image in PERF_FRAME.findall(sample)]
            names = [f"{image}:{address % 4096:03x}" for address, image in frames if address < KERNEL_ADDRESSES]
            end = next((index for index, name in enumerate(names) if name.startswith("[unknown]")), len(names))
            chains[int(stamp[1] + stamp[2])] = names[:end]
    return chains


def agreement(site: Site) -> Figures:
    """Of the samples that perf unwinds from the same dump: the share whose chain is perf's, or starts with it."""
    lines = (line.split() for line in output_of(site, [str(site.build / "bench/chains"), "perf.data"]).splitlines())
    ours = {int(words[0]): words[1:] for words in lines}
    theirs = {stamp: chain for stamp, chain in perf_chains(site).items() if chain}
    if len(theirs) < len(ours) / 2:
        raise Failure(f"perf unwound only {len(theirs)} of {len(ours)} samples")
    agreeing = sum(ours.get(stamp, [])[: len(chain)] == chain for stamp, chain in theirs.items())
    return {"agreeing_percent": 100 * agreeing / len(theirs)}
