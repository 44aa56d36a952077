#!/usr/bin/python3
"""count-results.py FOLDER...: adds up what run-targets left, and fails unless every target passed.

A folder has a file `status` (exit status and seconds) and perhaps JUnit files. Without those it counts as one test.
"""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    children = {child.tag for child in case}
    if children & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in children else "passed"


def read_cases(report: Path) -> list[tuple[str, str]]:
    """Each test's outcome and name."""
    try:
        cases = ElementTree.fromstring(report.read_text(errors="replace")).iter("testcase")
    except ElementTree.ParseError as error:
        return [("failed", f"{report} is unreadable: {error}")]
    return [(outcome(case), f"{case.get('classname', report.stem)} {case.get('name')}") for case in cases]


def read_target(folder: Path) -> tuple[list[tuple[str, str]], int]:
    """The target's tests, and the seconds that it took."""
    status, seconds = map(int, (folder / "status").read_text().split())
    cases = [case for report in sorted(folder.glob("*.xml")) for case in read_cases(report)]
    if status and all(result != "failed" for result, _ in cases):
        cases.append(("failed", f"make {folder.name}"))
    return cases or [("passed", folder.name)], seconds


def main() -> int:
    total: Counter[str] = Counter()
    print("== results")
    for folder in map(Path, sys.argv[1:]):
        cases, seconds = read_target(folder)
        failures = [name for result, name in cases if result == "failed"]
        print(f"{'FAIL' if failures else 'ok':<5}{folder.name:<16}{len(cases):>5} in {seconds:>3} s")
        for name in failures:
            print(f"       {name}")
        total.update(result for result, _ in cases)
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] or not total["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
