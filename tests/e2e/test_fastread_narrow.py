"""fastread on a narrow terminal: which columns make room for the names."""

import pytest

from made_up import KERNEL, USER
from profiles import MS, Profile, on_terminal

NAME = "tcp_write_xmit_now"


def record(lab):
    made = Profile(lab).run(f"main {NAME}", 30).run("main " + "very_" * 20 + "long", 20)
    made.map(7, 0x400000, 0x1000, "/gone/lib.so")
    made.sample(7, 0x400010, USER, time=made.now + MS, period=MS)
    made.sample(7, made.address("main"), KERNEL, time=made.now + MS, period=MS)
    made.write(lab.data)


def headings_and_rows(lab, columns, *args):
    shown = on_terminal(lab, columns, 50, *args)
    assert max(map(len, shown)) <= columns, "\n".join(shown)
    [at] = [number for number, line in enumerate(shown) if line.endswith("Symbol")]
    return " ".join(shown[at].split()[1:]), shown[at + 1 :]


@pytest.mark.parametrize(
    "columns, headings",
    [
        (100, "Children Self Samples Command Image Symbol"),
        (70, "Children Self Command Image Symbol"),
        (60, "Children Self Command Symbol"),
        (54, "Children Self Command Symbol"),
    ],
)
def test_other_columns_go_before_a_symbol_is_cut_short(lab, columns, headings):
    record(lab)
    shown, rows = headings_and_rows(lab, columns, "report", "--children")
    assert shown == headings
    assert sum(row.endswith(f"[k] {NAME}") for row in rows) == 1
    assert sum("lib.so" in row and "[unknown]" in row for row in rows) == 1


@pytest.mark.parametrize("columns, headings", [(80, "Change/s A/s B/s Share A Share B Symbol"), (60, "Change/s A/s B/s Symbol")])
def test_a_diff_gives_up_its_shares(lab, columns, headings):
    record(lab)
    shown, rows = headings_and_rows(lab, columns, "diff", "perf.data", "--until-a", "+40ms")
    assert shown == headings
    [row] = [row for row in rows if row.endswith(f"[k] {NAME}")]
    assert row.count("%") == headings.count("Share")
