"""fastread diff: what grew and what shrank."""

import shutil

import pytest

from harness import scaled
from made_up import CONTEXT_USER, MadeUp
from profiles import ENABLE_ON_EXEC, MS, SECOND, WRITE_BACKWARD, Profile, as_json, column, read, table

PROGRAM = """
#include <time.h>
static inline __attribute__((always_inline)) void use(long ms) {
    static volatile unsigned long sink;
    for (const clock_t end = clock() + ms * MS; clock() < end;) for (int i = 0; i < 100000; i++) sink++;
}
#if SLOW > 40
void moves_the_others(void) { use(1); }
#endif
__attribute__((noinline)) void steady(void) { use(80); }
__attribute__((noinline)) void changed(void) { use(SLOW); }
int main(void) { steady(); changed(); return 0; }
"""


def serve(made, seconds, period, **ms_per_second):
    for _ in range(seconds):
        end = made.now + SECOND
        for name, ms in ms_per_second.items():
            made.run(f"main {name}", ms * MS // period, period)
        made.now = end
    made.comm(9, "last")
    return made


def changes(lab, *args, unit=MS):
    (event,) = as_json(lab, "diff", *args)["events"]
    return event["basis"], [(name, round(change / unit, 3)) for name, change in column(event, "change").items()]


def test_lengths_and_sampling_rates_do_not_matter(lab):
    serve(Profile(lab), 1, 10 * MS, grows=100, stays=200, shrinks=100, goes=30).write(lab.dir / "a")
    serve(Profile(lab), 3, 5 * MS, grows=400, stays=200, shrinks=50, comes=40).write(lab.dir / "b")
    expected = [("grows", 300), ("shrinks", -50), ("comes", 40), ("goes", -30), ("stays", 0)]
    assert changes(lab, "a", "b") == ("per_second", expected)
    assert changes(lab, "a", "b", "--children", "-n", "2")[1] == [("grows", 300), ("main", 260)]

    text = read(lab, "diff", "a", "b").stdout
    assert "# B: b, 414 samples in 3.000 s\n" in text
    assert "# Total: from 430.0ms to 690.0ms (+60.5%) per second of recording\n" in text
    assert table(text)[1] == ["-50.00ms", "100.0ms", "50.00ms", "23.26%", "7.25%", "[k]", "shrinks"]
    assert table(read(lab, "diff", "a", "b", "--sort", "comm").stdout) == [
        ["+260.0ms", "430.0ms", "690.0ms", "100.00%", "100.00%", "app"]
    ]


def test_whole_commands_are_compared_by_their_totals(lab):
    Profile(lab, flags=ENABLE_ON_EXEC).run("parse.isra.0", 50).run("stays", 50).write(lab.dir / "a")
    Profile(lab, flags=ENABLE_ON_EXEC).run("parse", 140).run("parse.cold", 10).run("stays", 50).write(lab.dir / "b")
    assert changes(lab, "a", "b") == ("total", [("parse", 100), ("stays", 0)])
    assert changes(lab, "a", "b", "--per-second") == ("per_second", [("parse", 250), ("stays", -250)])


@pytest.mark.parametrize("other_path", [False, True])
def test_two_builds_match_by_name(lab, other_path):
    lab.require_user_recording()
    (lab.dir / "app.c").write_text(PROGRAM)
    for side, slow, rate in (("a", 40, 2000), ("b", 240, 1000)):
        program = lab.dir / (f"app-{side}" if other_path else "app")
        lab.run("cc", "-O1", f"-DSLOW={slow}", f"-DMS={scaled(1000):.0f}", "-Wl,--build-id", "-o", program, "app.c")
        (lab.dir / side).mkdir()
        lab.record("-e", "cpu-clock:u", "-F", round(rate / scaled(1)), "-o", f"{side}/perf.data", "--", program)
        lab.read("pack", "-i", f"{side}/perf.data", "-o", f"{side}.tar")
    basis, found = changes(lab, "a/perf.data", "b/perf.data")
    assert basis == "total" and found[0][0] == "changed" and found[0][1] > scaled(150)
    assert abs(dict(found)["steady"]) < found[0][1] / 3
    assert changes(lab, "a", "b")[1] == found
    shutil.rmtree(lab.home / ".debug")
    program.unlink()
    assert changes(lab, "a.tar", "b.tar")[1] == found


def test_one_file_with_two_windows(lab):
    made = serve(Profile(lab), 1, 10 * MS, grows=100, stays=200)
    serve(made, 2, 10 * MS, grows=300, stays=200).write(lab.data)
    windows = ["--until-a", "2026-03-01 12:00:02", "--since-b", "2026-03-01 12:00:02"]
    assert changes(lab, "perf.data", *windows) == ("per_second", [("grows", 200), ("stays", 0)])
    found = as_json(lab, "diff", "perf.data", *windows)
    assert [(found[side]["samples"], found[side]["duration_ns"]) for side in "ab"] == [(30, SECOND), (100, 2 * SECOND)]


def test_no_task_or_mapping_of_a_names_a_sample_of_b(lab):
    made = MadeUp()
    made.sample(7, 0x1000)
    made.comm(7, "later")
    made.map(7, 0x1000, 0x1000, "/no/later")
    made.sample(7, 0x1000)
    made.write(lab.data)
    (event,) = as_json(lab, "diff", "perf.data", "perf.data", "-s", "comm,dso")["events"]
    found = {(row["comm"], row["dso"]): (row["a"]["samples"], row["b"]["samples"]) for row in event["rows"]}
    assert found == {(":7", "[unknown]"): (1, 1), ("later", "later"): (1, 1)}


@pytest.mark.parametrize(
    "a, b, basis",
    [
        ("cpu-clock:u", "cpu-clock:ppp", "per_second"),
        ("cpu-clock", "task-clock", "per_second"),
        ("cycles", "cycles:P", "per_second"),
        ("cycles", "cpu-clock", "share"),
    ],
)
def test_events_with_different_names(lab, a, b, basis):
    serve(Profile(lab, a), 1, 10 * MS, grows=100, stays=100).write(lab.dir / "a")
    serve(Profile(lab, b), 1, 10 * MS, grows=300, stays=100).write(lab.dir / "b")
    expected = [("grows", 0.25), ("stays", -0.25)] if basis == "share" else [("grows", 200 * MS), ("stays", 0)]
    assert changes(lab, "a", "b", unit=1) == (basis, expected)
    assert f"# Event: {a} in A, {b} in B\n" in read(lab, "diff", "a", "b").stdout


def test_events_are_paired_by_name_in_any_order(lab):
    lab.require_user_recording()
    for side, events in (("a", "cpu-clock:u,page-faults/period=1/u"), ("b", "page-faults/period=1/u,task-clock:u,cpu-clock:u")):
        lab.record("-e", events, "-o", side, "--", lab.workload("spin"), "20")
    names = [(event["a"]["name"], event["b"]["name"]) for event in as_json(lab, "diff", "a", "b")["events"]]
    assert len(names) == 2 and all(a == b for a, b in names)
    assert "only B has samples of task-clock" in read(lab, "diff", "a", "b").stderr


def test_jit_code_matches_across_processes(lab):
    for side, pid in (("a", 7), ("b", 8)):
        (lab.dir / "root/tmp").mkdir(parents=True, exist_ok=True)
        (lab.dir / f"root/tmp/perf-{pid}.map").write_text(f"{pid * 0x100:x} 10 hot\n")
        made = MadeUp()
        made.map(pid, 0, 0x1000, "//anon")
        made.sample(pid, pid * 0x100, chain=[CONTEXT_USER, pid * 0x100])
        made.write(lab.dir / side)
    (event,) = as_json(lab, "diff", "a", "b", "-s", "dso,sym", "--children", "--symfs", "root")["events"]
    assert [(row["dso"], row["sym"], row["a"]["samples"], row["b"]["samples"]) for row in event["rows"]] == [
        ("[JIT]", "hot", 1, 1)
    ]


def test_what_cannot_be_compared_is_refused(lab):
    Profile(lab).run("work").write(lab.dir / "a")
    Profile(lab, "offcpu-time").run("sleep").write(lab.dir / "b")
    Profile(lab).write(lab.dir / "empty")
    assert "A has cpu-clock and B has offcpu-time" in read(lab, "diff", "a", "b", status=1).stderr
    assert "B has no samples" in read(lab, "diff", "a", "empty", status=1).stderr


def test_a_command_that_was_overwritten_or_delayed_starts_at_its_first_sample(lab):
    made = Profile(lab, flags=ENABLE_ON_EXEC | WRITE_BACKWARD)
    made.now += 5 * SECOND
    made.run("other", pid=8).run("work", 10).write(lab.data)
    for selection in ([], ["--pid", "7"]):
        assert as_json(lab, "diff", lab.data, lab.data, *selection)["a"]["duration_ns"] == 10 * MS


@pytest.mark.parametrize("view", [[], ["--children"]])
def test_no_name_outlives_its_mapping_its_program_or_its_side(lab, view):
    for side, steps in (("a", ["one", "two", "three"]), ("b", ["four"])):
        made = MadeUp()
        for count, name in enumerate(steps, 2):
            if name != "two":
                made.comm(7, name)
            made.map(7, 0x1000, 0x1000, f"/no/{name}")
            for _ in range(count):
                made.sample(7, 0x1100, chain=[CONTEXT_USER, 0x1100, 0x1200])
        made.write(lab.dir / side)
    (event,) = as_json(lab, "diff", "a", "b", "--sort", "comm,dso", *view)["events"]
    found = {(row["comm"], row["dso"]): (row["a"]["samples"], row["b"]["samples"]) for row in event["rows"]}
    assert found == {("one", "one"): (2, 0), ("one", "two"): (3, 0), ("three", "three"): (4, 0), ("four", "four"): (0, 2)}
