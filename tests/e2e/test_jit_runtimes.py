"""Names from real runtimes, read after their own files have been deleted."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import require
from harness.machine import BUILD

# Each prints its pid, and spends most of a fixed amount of work in hot_function.
JAVASCRIPT = """
function hot_function(n) { let x = 0; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x; }
require("fs").writeSync(1, process.pid + "\\n");
hot_function(1e8);
"""
JAVA = """
public class Hot {
    static int hot_function(int n) { int x = 0; for (int i = 0; i < n; i++) x = x * 31 + i; return x; }
    public static void main(String[] args) throws Exception {
        int sum = 0;
        for (int i = 0; i < 2000; i++) sum += hot_function(100000);
        System.out.println(ProcessHandle.current().pid() + " " + sum);
        System.in.read();
    }
}
"""
PYTHON = """
import os, sys
def hot_function():
    for _ in range(3000000):
        pass
def fork():
    child = "fork" in sys.argv and os.fork()
    os.write(1, b"%d " % os.getpid())
    hot_function()
    child and os.wait()
fork()
"""
JAVA_FLAGS = ("-XX:+UnlockDiagnosticVMOptions", "-XX:-UsePerfData", "-XX:-Inline", "-cp", ".")


def remove_files(lab, pid):
    for path in (Path(f"/tmp/perf-{pid}.map"), Path(f"/tmp/jit-{pid}.dump"), lab.dir / f"jit-{pid}.dump"):
        path.unlink(missing_ok=True)


def hottest(lab):
    found = json.loads(lab.read("report", "--json", "--sort", "dso,sym").stdout)
    rows = [row for row in found["events"][0]["rows"] if row["dso"].startswith("[JIT]")]
    return max(rows, key=lambda row: row["samples"])["sym"] or ""


def record(lab, *command, **options):
    lab.require_user_recording()
    return lab.record("-e", "cpu-clock:u", "-g", "--", *command, **options)


@pytest.mark.program("node")
@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(lab, flag):
    remove_files(lab, int(record(lab, "node", flag, "-e", JAVASCRIPT).stdout))
    assert "hot_function" in hottest(lab)


@pytest.fixture(scope="module")
def java_class(tmp_path_factory):
    require(shutil.which("javac"), "javac")
    source = tmp_path_factory.mktemp("java") / "Hot.java"
    source.write_text(JAVA)
    subprocess.run(["javac", "-J-XX:-UsePerfData", "-J-XX:TieredStopAtLevel=1", source], check=True)
    return source.with_suffix(".class")


def test_java_writes_its_map_as_it_exits(lab, java_class):
    shutil.copy(java_class, lab.dir)
    remove_files(lab, record(lab, "java", *JAVA_FLAGS, "-XX:+DumpPerfMapAtExit", "Hot").stdout.split()[0])
    assert "Hot.hot_function" in hottest(lab)


@pytest.mark.program("jcmd")
def test_java_writes_its_map_on_request(lab, java_class):
    lab.require_user_recording()
    shutil.copy(java_class, lab.dir)
    recorder = lab.start("-e", "cpu-clock:u", "--", "java", *JAVA_FLAGS, "Hot", stdin=subprocess.PIPE)
    pid = recorder.wait_for(lambda: recorder.stdout.endswith("\n") and recorder.stdout.split()[0], "the work")
    try:
        lab.run("jcmd", "-J-XX:-UsePerfData", pid, "Compiler.perfmap")
        assert recorder.go().wait() == 0
    finally:
        remove_files(lab, pid)
    assert "Hot.hot_function" in hottest(lab)


# Python's child writes out its copy of the parent's buffer, which damages the parent's jitdump.
@pytest.mark.parametrize("option, minor, args", [("perf", 12, ["fork"]), ("perf_jit", 13, [])])
def test_python(lab, option, minor, args):
    python = BUILD / "jit-python"
    check = f"import sys; sys.exit(sys.version_info < (3, {minor}))"
    is_there = python.exists() and lab.run(python, "-c", check, status=None).status == 0
    require(is_there, f"Python 3.{minor} or later with frame pointers, or micromamba to fetch it")
    pids = record(lab, python.resolve(), "-S", "-X", option, "-c", PYTHON, *args).stdout.split()
    for pid in pids:
        remove_files(lab, pid)
    samples = re.split(r"\n(?=\S| *\d+\.\d+ )", lab.read("trace").stdout)
    hot = [text for text in samples if re.search(r"py::hot_function:.*py::fork:", text, re.S)]
    named = {re.search(r"(\d+)/\d+", text)[1] for text in hot}
    assert len(pids) == 1 + len(args) and named == set(pids)
