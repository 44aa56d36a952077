"""Where the running kernel's symbols come from."""

import json

import pytest


@pytest.mark.root
def test_a_stored_copy_is_preferred_only_if_it_is_whole_and_of_this_boot(lab):
    # No sample may be in a module: /proc/kallsyms is read for that, and then serves for the kernel too.
    lab.record("-e", "context-switches:k", "-c", 1, "--", "sleep", 0.1)
    [copy] = (lab.home / ".debug").glob("?kernel.kallsyms?/*/kallsyms")
    lines = [line.split() for line in copy.read_text().splitlines()]

    def takes_copy(lines, moved_by=0):
        """The copy's functions get a prefix, except for the marks that the linker sets."""
        marks = ("_text", "_stext", "_einittext")
        with copy.open("w") as out:
            for address, kind, name in lines:
                prefix = "" if name in marks else "copy_of_"
                out.write(f"{max(int(address, 16) - moved_by, 0):016x} {kind} {prefix}{name}\n")
        rows = json.loads(lab.read("report", "--json", "--sort", "dso,sym").stdout)["events"][0]["rows"]
        return next(row["sym"] for row in rows if row["dso"] == "[kernel.kallsyms]").startswith("copy_of_")

    assert takes_copy(lines)
    assert not takes_copy(lines, moved_by=0x200000)
    assert not takes_copy(lines[: [name for *_, name in lines].index("_einittext")])
