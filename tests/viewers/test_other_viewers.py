"""Viewers that `make test` does not install. `make test-viewers` runs the tests of those whose paths it is given."""

import gzip
import json
import os
import re

import pytest
from harness import PerfData
from layouts import LAYOUTS, view

PLAIN_FILES = ["plain", "unpacked", "killed-unpacked", "piped-unpacked"]


def sample_count(path):
    return PerfData(path).counts()["SAMPLE"]


@pytest.mark.parametrize("layout", [*PLAIN_FILES, "killed", "rotated-plain", "piped"])
def test_hotspot(lab, layout):
    path = LAYOUTS[layout](lab)
    stats = view(lab, os.environ["HOTSPOT"], "--input", path, "--print-stats").stdout
    assert re.search(rf"^samples: {sample_count(path)}$", stats, re.M)
    assert b"spin_hot" in view(lab, os.environ["HOTSPOT"], "--input", path).stdout_path.read_bytes()


@pytest.mark.parametrize("layout", [*PLAIN_FILES, "killed", "rotated-plain"])
def test_samply(lab, layout):
    path, saved = LAYOUTS[layout](lab), lab.dir / "profile.json.gz"
    view(lab, os.environ["SAMPLY"], "import", "--save-only", "-o", saved, path)
    profile = json.loads(gzip.decompress(saved.read_bytes()))
    assert sum(thread["samples"]["length"] for thread in profile["threads"]) == sample_count(path)
    assert "spin" in [library["name"] for library in profile["libs"]]


@pytest.mark.parametrize("layout", ["plain", "unpacked", "rotated-plain"])
def test_aslr(lab, layout):
    def places(path):
        script = view(lab, os.environ["ASLR_PERF"], "script", "-i", path, "--hide-call-graph", "-F", "ip,sym").stdout
        return re.findall(r"(\w+) spin_hot", script)

    path, injected = LAYOUTS[layout](lab), lab.dir / "injected.data"
    view(lab, os.environ["ASLR_PERF"], "inject", "--aslr", "-i", path, "-o", injected)
    before, after = places(path), places(injected)
    assert len(after) == len(before) > 0 and not set(before) & set(after)
