"""Borrows the fixtures and markers of the end-to-end tests."""

import runpy

from harness import ROOT

globals().update(
    (name, value)
    for name, value in runpy.run_path(str(ROOT / "tests/e2e/conftest.py")).items()
    if name in ("lab", "programs", "turn") or name.startswith("pytest_")
)
