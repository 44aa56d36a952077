"""fastread report: children, callers and callees, limits, dates, and what a terminal gets."""

import re
from collections import Counter

import pytest

from harness import perf_report, perf_script
from made_up import CONTEXT_KERNEL, KERNEL
from profiles import MS, Profile, as_json, column, on_terminal, read, table, width

DEEP = """
#include <stdlib.h>
static volatile unsigned long sink;
static inline __attribute__((always_inline)) void inner(void) { for (int i = 0; i < 30000000; i++) sink++; }
__attribute__((noinline)) void leaf(void) { inner(); }
__attribute__((noinline)) void descend(int depth) { if (depth) descend(depth - 1); else leaf(); sink++; }
int main(int argc, char **argv) { descend(atoi(argv[argc - 1])); return 0; }
"""


@pytest.fixture
def known(lab):
    made = Profile(lab)
    made.run("main parse parse parse alloc", 30).run("main parse", 10).run("main draw alloc", 20)
    made.run("main draw fill", 35).run("main", 5).write(lab.data)


@pytest.fixture
def deep(lab):
    lab.require_user_recording()
    (lab.dir / "deep.c").write_text(DEEP)
    lab.run("cc", "-g", "-O0", "-fno-omit-frame-pointer", "-o", "deep", "deep.c")
    return "./deep"


def tree(lab, direction, name, *args):
    rows = as_json(lab, "report", f"--{direction}", name, *args)["events"][0][direction]["rows"]
    return [(row["depth"], "cut" if row.get("cut") else row["sym"], row["children_samples"]) for row in rows]


def test_children_count_a_recursive_function_once(lab, known):
    (event,) = as_json(lab, "report", "--children")["events"]
    totals = column(event, "children_samples")
    assert list(totals.items()) == [("main", 100), ("draw", 55), ("alloc", 50), ("parse", 40), ("fill", 35)]
    assert column(event, "samples") == {"main": 5, "draw": 0, "alloc": 50, "parse": 10, "fill": 35}
    assert table(read(lab, "report", "--children", "-s", "sym").stdout)[3] == ["40.00%", "10.00%", "40", "[k]", "parse"]
    (event,) = as_json(lab, "report", "--children", "-s", "dso")["events"]
    assert column(event, "children_samples", "dso") == {"[kernel.kallsyms]": 100}


def test_self_is_the_samples_own_address_as_without_children(lab):
    made = Profile(lab)
    made.sample(7, made.address("exact"), KERNEL, [CONTEXT_KERNEL, made.address("skidded"), made.address("main")])
    made.write(lab.data)
    assert column(as_json(lab, "report", "--children")["events"][0], "samples") == {"exact": 1, "skidded": 0, "main": 0}


@pytest.mark.root
def test_children_agree_with_perf(lab, deep):
    lab.record("-g", "-e", "cpu-clock:u", "--", deep, "5")
    text = perf_report(lab.data, "--children", "-g", "none", "--sort", "dso,sym")
    theirs = {name: (total, own) for total, own, name in re.findall(r"(\S+%) +(\S+%) +deep +\[\.\] (\w+)\n", text)}
    ours = {row[-1]: (row[0], row[1]) for row in table(read(lab, "report", "--children", "-s", "dso,sym").stdout)}
    for name in ("main", "descend", "leaf"):
        assert ours[name] == theirs[name] and float(ours[name][0][:-1]) > 50


def test_callers_and_callees(lab, known):
    assert tree(lab, "callers", "alloc") == [
        (0, "alloc", 50), (1, "parse", 30), (2, "main", 30), (1, "draw", 20), (2, "main", 20),
    ]  # fmt: skip
    assert tree(lab, "callers", "parse") == [(0, "parse", 40), (1, "main", 40)]
    assert tree(lab, "callees", "main") == [
        (0, "main", 100), (1, "draw", 55), (2, "fill", 35), (2, "alloc", 20), (1, "parse", 40), (2, "alloc", 30),
    ]  # fmt: skip
    assert tree(lab, "callers", "alloc", "--limit", "2") == [(0, "alloc", 50), (1, "parse", 30), (1, "draw", 20)]
    text = read(lab, "report", "--callers", "parse", "--callees", "parse").stdout
    assert text.count("has 40.00% with all that it calls, and 10.00% by itself") == 2
    assert text.endswith("    40.00%   10.00%         40  [k] parse\n    30.00%   30.00%         30    [k] alloc\n")


def test_a_tree_leaves_out_what_is_small(lab):
    Profile(lab).run("main often leaf", 999).run("main seldom leaf").write(lab.data)
    text = read(lab, "report", "--callers", "leaf").stdout
    assert "seldom" not in text and text.endswith("# 2 more rows; --limit 0 prints all\n")
    assert "seldom" in read(lab, "report", "--callers", "leaf", "--limit", "0").stdout


def test_a_function_is_found_as_it_is_typed_or_near_names_are_given(lab):
    made = Profile(lab).run("main _ZN2db5TableIiE6insertEi", 3).run("main _ZN2db5TableIcE6insertEc", 2)
    made.run("main _ZN2db3Log5flushEv").run("main _ZN2io4File5flushEv").write(lab.data)
    for typed, samples in (("db::Table<int>::insert(int)", 3), ("insert", 5), ("_ZN2db5TableIcE6insertEc", 2)):
        assert tree(lab, "callers", typed)[1:] == [(1, "main", samples)]
    assert "one of db::Log::flush, io::File::flush" in read(lab, "report", "--callers", "flush", status=1).stderr
    assert "near names: main" in read(lab, "report", "--callees", "mains", status=1).stderr
    assert "--children" in read(lab, "report", "--callees", "xyzzy", status=1).stderr


def test_a_recording_without_call_graphs_gets_the_remedy(lab):
    lab.require_user_recording()
    lab.record("-e", "cpu-clock:u", "--", lab.workload("spin"), "20")
    assert "no call graphs; record with -g" in read(lab, "report", "--callers", "spin_hot", status=1).stderr
    children = read(lab, "report", "--children")
    assert "record with -g" in children.stderr and table(children.stdout)[0][-1] == "spin_hot"


def test_inlined_functions_have_callers_and_children(lab, deep):
    lab.record("-g", "-e", "cpu-clock:u", "--", deep, "1")
    assert "--inline" in read(lab, "report", "--callers", "inner", status=1).stderr
    assert [name for _, name, _ in tree(lab, "callers", "inner", "--inline")[:4]] == ["inner", "leaf", "descend", "main"]
    assert [name for _, name, _ in tree(lab, "callees", "descend", "--inline")[:3]] == ["descend", "leaf", "inner"]
    rows = as_json(lab, "report", "--children", "--inline", "-s", "sym,srcline")["events"][0]["rows"]
    totals = Counter()
    for row in rows:
        totals[row["sym"], row["inlined"], row["line"]] += row["children_samples"]
    assert totals["leaf", False, 5] >= totals["inner", True, 4] > 0


@pytest.mark.parametrize("graph", [["--call-graph", "dwarf,1024"], ["--call-graph", "dwarf,1024", "--no-unwind"], ["-g"]])
def test_stacks_that_are_cut_are_marked(lab, deep, graph):
    for depth, outermost in (("1", "main"), ("2000", "cut")):
        lab.record(*graph, "-e", "cpu-clock:u", "--", deep, depth)
        assert [name for _, name, _ in tree(lab, "callers", "leaf")[:3]] == ["leaf", "descend", outermost]
    assert any("descend" in line for line in perf_script(lab.data))


def test_only_a_chain_at_its_limit_is_cut(lab):
    Profile(lab, max_stack=3).run("a b leaf").run("c leaf", 2).write(lab.data)
    assert tree(lab, "callers", "leaf") == [(0, "leaf", 3), (1, "c", 2), (1, "b", 1), (2, "a", 1), (3, "cut", 1)]


def test_a_limit_keeps_the_heaviest_rows(lab, known):
    text = read(lab, "report", "--limit", " 2 ").stdout
    assert [row[-1] for row in table(text)] == ["alloc", "fill"] and text.endswith("# 2 more rows; --limit 0 prints all\n")
    (event,) = as_json(lab, "report", "-n", "3")["events"]
    assert (len(event["rows"]), event["omitted_rows"], event["samples"]) == (3, 1, 100)


@pytest.mark.parametrize(
    "words",
    [
        "report --folded --children",
        "report --folded --callers f",
        "report --folded --limit 3",
        "report --callees f --children",
        "report --callers f --sort dso",
        "report --limit -1",
        "report --limit many",
        "diff a b -o out.html --json",
        "diff a b -o out.html --children",
        "diff a b --reverse",
    ],
)
def test_contradictions_are_refused_before_any_input_is_opened(lab, words):
    assert re.search("cannot go with|--limit takes|add -o", lab.read(*words.split(), status=2).stderr)


def test_the_heading_has_dates_and_counts_what_is_selected(lab):
    made = Profile(lab).run("early", 10, 100 * MS).run("late", 20, 100 * MS)
    made.write(lab.data)
    text = read(lab, "report").stdout
    assert text.startswith("# Samples: 30 in 2.900 s\n")
    assert "# Time: 2026-03-01 12:00:01.100 to 12:00:04.000 +00:00\n" in text

    window = ["--since", "2026-03-01 12:00:02.05", "--until", "2026-03-01 12:00:02.55"]
    assert read(lab, "report", *window).stdout.startswith("# Samples: 5 in 0.500 s, selected from ")
    found = as_json(lab, "report", *window)
    assert (found["samples"], found["first_ns"], found["last_ns"]) == (5, 2100 * MS, 2500 * MS)
    assert (found["start"], found["end"]) == ("2026-03-01T12:00:02.100000000+00:00", "2026-03-01T12:00:02.500000000+00:00")


@pytest.mark.root
def test_rows_by_cgroup(lab, cgroup):
    spin = f"{lab.workload('spin')} 30"
    script = f"echo $$ >{cgroup}/cgroup.procs; {spin}; echo $$ >{cgroup}/below/cgroup.procs; {spin}"
    lab.record("--all-cgroups", "-e", "cpu-clock", "--", "sh", "-c", script)
    rows = as_json(lab, "report", "-s", "cgroup,sym")["events"][0]["rows"]
    assert sorted(row["cgroup"].split(cgroup.name)[1] for row in rows if row["sym"] == "spin_hot") == ["", "/below"]
    assert re.search(rf"Cgroup\n.*{cgroup.name}", read(lab, "report", "-s", "cgroup", "--comm", "spin").stdout)


@pytest.mark.parametrize("columns, lines", [(80, 24), (60, 30)])
def test_a_terminal_gets_what_fits(lab, columns, lines):
    made = Profile(lab).run("rest", 600, pid=0)
    made.comm(7, "漢字漢字漢")
    made.run("main " + "長い名前" * 20 + "end", 50).run("main start" + "_and_more" * 30 + "_end", 40)
    for number in range(60):
        made.run(" ".join(["main", *(f"f{level}" for level in range(number + 1))]), 5)
    made.write(lab.data)

    two_windows = ["--until-a", "2026-03-01 12:00:01.8", "--since-b", "2026-03-01 12:00:01.2"]
    for args in (["report"], ["report", "--children"], ["report", "--callees", "main"], ["diff", "perf.data", *two_windows]):
        shown = on_terminal(lab, columns, lines, *args)
        assert lines - 4 <= len(shown) < lines and max(map(width, shown)) <= columns, "\n".join(shown)
        assert re.fullmatch(r"# \d+ more rows; --limit 0 prints all", shown[-1])
        assert not any(row[-1] == "rest" for row in table("\n".join(shown)))

    shown = on_terminal(lab, columns, lines, "report", "--limit", "2")
    assert any(line.startswith("# Idle: 60.61%") for line in shown)
    assert [row[0] for row in table("\n".join(shown))] == ["5.05%", "4.04%"]
    assert re.search(r"\.\.\..*前end$", shown[-3]) and re.search(r"\.\.\..*more_end$", shown[-2])
    piped = table(read(lab, "report").stdout)
    assert len(piped) == 63 and piped[0][-1] == "rest" and len(piped[1][-1]) == 83


def test_a_terminal_lists_idle_time_if_there_is_nothing_else(lab):
    Profile(lab).run("rest", 3, pid=0).write(lab.data)
    assert on_terminal(lab, 80, 24, "report")[-1].endswith("[k] rest")
