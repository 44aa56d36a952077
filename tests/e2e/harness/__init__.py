"""What the end-to-end tests share. conftest.py turns it into the `lab` fixture and the markers."""

from harness.machine import ROOT, SANITIZED, lacks_hardware, require, scaled, wait_until
from harness.perf import perf, perf_report, perf_script
from harness.perfdata import PerfData
from harness.storm import STORM_EVENT, check_storm, storm_calls

__all__ = [
    "ROOT",
    "SANITIZED",
    "STORM_EVENT",
    "PerfData",
    "check_storm",
    "lacks_hardware",
    "perf",
    "perf_report",
    "perf_script",
    "require",
    "scaled",
    "storm_calls",
    "wait_until",
]
