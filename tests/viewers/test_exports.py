"""What `fastread export` writes, in viewers that `make test` does not install. Their totals must be ours."""

import base64
import json
import os
from collections import Counter
from pathlib import Path

import pytest
from browser import start_chromium
from harness import wait_until
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.keys import Keys

# speedscope saves its own form of a profile through a link to a blob.
CATCH_DOWNLOAD = """
    URL.createObjectURL = (blob) => { blob.text().then((text) => { window.saved = text; }); return "#"; };
    HTMLAnchorElement.prototype.click = () => {};
"""


def export(lab, call_graph, name):
    """Returns the samples and the time of all, and those of spin_hot."""
    lab.record("-e", "cpu-clock:u", *call_graph, "--", lab.workload("spin"), 200)
    lab.read("export", "-o", name)
    (event,) = json.loads(lab.read("report", "--json", "-s", "sym").stdout)["events"]
    (hot,) = [row for row in event["rows"] if row["sym"] == "spin_hot"]
    return {key: sum(row[key] for row in event["rows"]) for key in ("samples", "period")}, hot


@pytest.mark.parametrize("call_graph, name", [(["-g"], "a.txt"), ([], "a.txt"), (["-g"], "a.txt.gz")])
def test_firefox_profiler(lab, call_graph, name):
    total, hot = export(lab, call_graph, name)

    def ask(*args):
        return lab.run(os.environ["PROFILER_CLI"], *args, "--session", "test", status=None)

    ask("load", name)  # it waits only half a second for its daemon, which starts all the same
    try:
        wait_until(lambda: ask("thread", "select", "t-0").status == 0, "the profile to load")
        shown = json.loads(ask("thread", "samples", "--json").stdout)
    finally:
        ask("stop")
    assert shown["categoryBreakdown"]["totalSamples"] == total["samples"]
    first = shown["topFunctionsBySelf"][0]
    assert first["name"].endswith("spin_hot") and first["selfSamples"] == hot["samples"]


def open_in_speedscope(lab, name):
    """As its own command does. Returns what it saves."""
    contents = base64.b64encode((lab.dir / name).read_bytes()).decode()
    (lab.dir / "load.js").write_text(f'speedscope.loadFileFromBase64("{name}", "{contents}")')
    driver = start_chromium(lab.home)
    try:
        page = Path(os.environ["SPEEDSCOPE"], "dist/release/index.html")
        driver.get(f"{page.as_uri()}#localProfilePath={lab.dir}/load.js")
        wait_until(lambda: driver.title != "speedscope", "the profile to load")
        driver.execute_script(CATCH_DOWNLOAD)
        ActionChains(driver).key_down(Keys.CONTROL).send_keys("s").key_up(Keys.CONTROL).perform()
        return json.loads(wait_until(lambda: driver.execute_script("return window.saved"), "the saved profile"))
    finally:
        driver.quit()


def own_weights(saved):
    """From each function to the weight at which it is innermost."""
    (profile,) = saved["profiles"]
    weights, stack, last = Counter(), [], 0
    for event in profile["events"]:
        if stack:
            weights[stack[-1]] += event["at"] - last
        last = event["at"]
        stack = stack + [saved["shared"]["frames"][event["frame"]]["name"]] if event["type"] == "O" else stack[:-1]
    return weights


def test_speedscope_pprof(lab):
    total, hot = export(lab, ["-g"], "a.pb.gz")
    weights = own_weights(open_in_speedscope(lab, "a.pb.gz"))
    assert (weights.total(), weights["spin_hot"]) == (total["period"], hot["period"])


def test_speedscope_script(lab):
    """It weighs a sample by the time to its neighbours, so its total is the time from the first to the last."""
    export(lab, ["-g"], "a.txt")
    counts = json.loads(lab.read("check", "--json").stdout)
    weights = own_weights(open_in_speedscope(lab, "a.txt"))
    assert weights.total() == pytest.approx((counts["last_ns"] - counts["first_ns"]) / 1e9, abs=2e-6)
    assert max(weights, key=weights.get) == "spin_hot" and {"main", "spin_outer"} <= weights.keys()
