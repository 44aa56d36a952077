"""fastread flame and diff -o: the files, and the still picture. test_flame_page.py has the page."""

import os
import pty
import re
import xml.etree.ElementTree as ElementTree

import pytest

from flame_recordings import HOSTILE, TEXT, Recording, hostile, many_stacks, service, two_sides
from made_up import CONTEXT_USER, KERNEL, MadeUp
from toolchain import BASE, place_of, record_samples

SVG = "{http://www.w3.org/2000/svg}"
GRAPH_WIDTH = 1168


class Picture:
    def __init__(self, lab, *args, command="flame"):
        self.stderr = lab.read(command, *args, "-o", "out.svg", env={"TZ": "UTC"}).stderr
        self.size = (lab.dir / "out.svg").stat().st_size
        self.root = ElementTree.parse(lab.dir / "out.svg").getroot()
        self.captions = [text.text for text in self.root.findall(SVG + "text")]
        self.boxes = [box for box in self.root.findall(SVG + "g") if box.find(SVG + "title") is not None]

    def rows(self):
        """Each box's name and percentage of the width, from the left."""
        rows = {}
        for box in sorted(self.boxes, key=lambda box: (self.size_of(box, "y"), self.size_of(box, "x"))):
            percent = round(100 * self.size_of(box, "width") / GRAPH_WIDTH)
            rows.setdefault(self.size_of(box, "y"), []).append(f"{self.name_of(box)} {percent}")
        return list(rows.values())

    def size_of(self, box, name):
        return float(box.find(SVG + "rect").get(name))

    def name_of(self, box):
        return box.find(SVG + "title").text.rsplit(" (", 1)[0]

    def styles(self):
        return {self.name_of(box): box.get("class").split() for box in self.boxes}


def test_the_picture_has_each_stacks_share_under_its_process(lab):
    picture = Picture(lab, *service(lab))
    assert picture.rows() == [
        ["all 100"],
        ["server 80", "cron 20"],
        ["[main] 80", "[main] 20"],
        ["[parse] 50", "[send] 30", "[parse] 20"],
        ["[parse] 20", "tcp_write [kernel] 30"],
    ]
    assert "[send] (30.0 ms, 30.00%)" in [box.find(SVG + "title").text for box in picture.boxes]
    assert picture.captions[1].split(" · ") == [
        "100.0 ms on the CPU in 100 samples", "2026-03-01 10:11:12 to 10:11:12 +00:00", "callers first",
        "idle left out: 75.00%",
    ]  # fmt: skip
    assert "The recording lost 5 samples." in picture.captions and "lost 5 samples" in picture.stderr
    assert "shows only cpu-clock; --event chooses another, such as offcpu-time" in picture.stderr
    assert [picture.name_of(box) for box in picture.boxes if box.find(SVG + "path") is not None] == ["tcp_write [kernel]"]


def test_a_reversed_picture_starts_at_the_innermost_frames(lab):
    assert Picture(lab, *service(lab), "--reverse").rows()[1:4] == [
        ["[parse] 70", "tcp_write [kernel] 30"],
        ["[main] 50", "[parse] 20", "[send] 30"],
        ["server 30", "cron 20", "[main] 20", "[main] 30"],
    ]


@pytest.mark.parametrize(
    "args, caption",
    [
        (("--event", "offcpu-time"), "100.0 ms off the CPU in 1 sample "),
        (("--event", "cpu-clock", "--event", "offcpu-time"), "200.0 ms on and off the CPU in 101 samples "),
        (("--pid", "0"), "300.0 ms on the CPU in 300 samples "),
        (("--comm", "cron"), "20.0 ms on the CPU in 20 samples "),
    ],
)
def test_the_picture_shows_what_is_selected(lab, args, caption):
    assert Picture(lab, *service(lab), *args).captions[1].startswith(caption)


def test_the_current_folder_is_no_title(lab):
    service(lab)
    assert Picture(lab, "-i", "./").captions[0] == "1 file"


def test_jit_code_of_two_processes_is_one_box(lab):
    made = Recording()
    for pid in (7, 8):
        made.start(pid, "java")
        made.add_samples(pid, "main JIT parse", 5)
    made.write(lab.data)
    assert Picture(lab).rows()[1:] == [["java 100"], ["[main] 100"], ["[JIT code] [JIT] 100"], ["[parse] 100"]]


def test_names_stay_text_in_the_picture(lab):
    picture = Picture(lab, *hostile(lab))
    assert set(HOSTILE.values()) <= {picture.name_of(box).strip("[]") for box in picture.boxes}
    assert picture.captions[0] == r"</title><script>a&amp;\xff"
    assert {node.tag.removeprefix(SVG) for node in picture.root.iter()} == {"svg", "style", "rect", "text", "g", "title"}


def test_the_picture_is_bounded(lab):
    many_stacks(lab, 20_000)
    for direction in ((), ("--reverse",)):
        picture = Picture(lab, *direction)
        assert "in 20000 samples" in picture.captions[1] and 100 < len(picture.boxes) <= 4000
        assert picture.size < 1_000_000


def test_a_deep_stack_is_shortened_with_a_note(lab):
    made = Recording().start(7, "deep")
    made.add_samples(7, "parse " * 5000, 1)
    made.write(lab.data)
    picture = Picture(lab)
    assert len(picture.rows()) == 150 and "only the first 150 rows" in picture.captions[1]


def test_a_diff_is_fair_to_a_longer_side_and_shows_what_is_gone(lab):
    picture = Picture(lab, *two_sides(lab), command="diff")
    assert picture.rows()[1:] == [["app-a → app-b 100"], ["[main] 100"], ["[parse] 40", "[send] 30", "[old] 20", "[new] 10"]]
    steps = {name: style[1] for name, style in picture.styles().items() if "→" not in name}
    assert steps == {
        "all": "same0", "[main]": "same0", "[parse]": "more3", "[send]": "less3", "[old]": "less4", "[new]": "more4",
    }  # fmt: skip
    assert any(caption.startswith("Compared per second") for caption in picture.captions)


@pytest.mark.parametrize(
    "a, b, boxes",
    [
        # A hardware event has some samples before exec gives the process its name.
        ({"old": 9, "perf-exec": 1}, {"new": 9, "perf-exec": 1}, {"old → new 90", "perf-exec 10"}),
        ({"old": 9, "new": 1}, {"new": 10}, {"old 45", "new 55"}),
        ({"old": 4, "db": 3, "web": 3}, {"new": 4, "db": 3, "web": 3}, {"old 20", "new 20", "db 30", "web 30"}),
    ],
)
def test_a_diff_joins_only_a_program_that_was_renamed(lab, a, b, boxes):
    for side, processes in (("a", a), ("b", b)):
        made = Recording()
        for pid, (name, count) in enumerate(processes.items(), 7):
            made.start(pid, name).add_samples(pid, "main", count)
        made.write(lab.dir / side)
    assert set(Picture(lab, "a", "b", command="diff").rows()[1]) == boxes


@pytest.mark.program("gcc")
def test_a_diff_finds_a_function_that_one_build_inlines(lab):
    for name, attribute in (("old", "always_inline"), ("new", "noinline")):
        work = f'static inline __attribute__(({attribute})) void work(void) {{ __asm__("hot: nop; .size hot, 1"); }}'
        (lab.dir / "app.c").write_text(work + "int main(void) { work(); }")
        lab.run("gcc", "-g", "-o", name, "app.c")
        hot, main = (place_of(lab, lab.dir / name, symbol) for symbol in ("hot", "main"))
        lab.run("objcopy", "--strip-symbol=hot", name)
        made = MadeUp()
        made.comm(7, "app")
        made.map(7, BASE, BASE, lab.dir / name)
        made.sample(7, hot, chain=[CONTEXT_USER, hot, *[main + 1] * (name == "new")])
        made.write(lab.dir / f"{name}.data")
    assert Picture(lab, "old.data", "new.data", "--inline", command="diff").rows()[2:] == [["main 100"], ["work 100"]]


@pytest.mark.program("gcc")
def test_a_diff_finds_a_function_in_another_build(lab):
    for name, symbol in (("old", "work.isra.0"), ("new", "work.part.3")):
        source = f'void work(void) __asm__("{symbol}"); void work(void) {{}} int main(void) {{}}'
        (lab.dir / "app.c").write_text(source)
        lab.run("gcc", "-o", name, "app.c")
        record_samples(lab, lab.dir / name, [place_of(lab, lab.dir / name, symbol)])
        lab.data.rename(lab.dir / f"{name}.data")
    assert Picture(lab, "old.data", "new.data", command="diff").rows()[-1] == ["work 100"]


def test_a_label_that_does_not_fit_loses_its_scopes_first(lab):
    names = {
        "example.org/web/server.(*Connection).Write": "Write",
        "example.org/web/server.(*Listener).Serve.func3": "Serve.func3",
        "space::deeper::still::more::Table<a::b>::get<c::d>": "get<c::d>",
        "a_long_function_that_has_no_scopes.isra.0": "a_long_function_that_has_no_sc…",
        "short::name": "short::name",
    }
    symbols = "".join(f"{TEXT + 0x100 * i:x} T {name}\n" for i, name in enumerate(["_text", *names, "_etext"]))
    (lab.dir / "kallsyms").write_text(symbols)
    made = Recording()
    for i in range(len(names)):
        made.sample(7, TEXT + 0x110 + 0x100 * i, KERNEL)
    made.write(lab.data)
    labels = [box.find(SVG + "text").text for box in Picture(lab, "--kallsyms", "kallsyms").boxes[2:]]
    assert labels == list(names.values())


def test_a_real_recording_has_the_totals_of_the_report(lab):
    lab.require_user_recording()
    lab.record("-g", "-e", "cpu-clock:u", "--", lab.workload("spin"), "100")
    folded = [line.rsplit(" ", 1) for line in lab.read("report", "--folded").stdout.splitlines()]
    total = sum(int(count) for _, count in folded)
    hot = sum(int(count) for stack, count in folded if ";main;spin_outer;spin_hot" in stack)
    picture = Picture(lab)
    tooltips = [box.find(SVG + "title").text for box in picture.boxes]
    assert f" in {total} samples" in picture.captions[1] and hot
    assert any(re.fullmatch(rf"spin_hot \(.*, {100 * hot / total:.2f}%\)", tooltip) for tooltip in tooltips)


def test_the_page_goes_to_a_private_file_or_to_a_pipe(lab):
    args = service(lab)
    assert "wrote flame.html" in lab.read("flame", *args).stderr
    page = lab.dir / "flame.html"
    assert page.stat().st_mode & 0o777 == 0o600
    assert lab.read("flame", *args, "-o", "-").stdout == page.read_text()
    lab.read("flame", *args, "--title", "again")
    assert "<title>again</title>" in page.read_text() and 'data-samples="401"' in page.read_text()
    page.write_text("<p>mine")
    assert "give -o a name" in lab.read("flame", *args, status=1).stderr and page.read_text() == "<p>mine"


def test_a_page_is_not_printed_on_a_terminal(lab):
    ends = pty.openpty()
    try:
        assert "redirect it" in lab.read("flame", *service(lab), "-o", "-", stdout=ends[1], status=2).stderr
    finally:
        for end in ends:
            os.close(end)


@pytest.mark.parametrize(
    "args, status, message",
    [
        (("-o", "out.png"), 2, "end the name in .html"),
        (("-o", "perf.data"), 2, "end the name in .html"),
        (("-o", "recording.svg"), 1, "would replace the recording"),
        (("-o", "no/out.html"), 1, "cannot create no/out.html"),
        (("-o", "old.HTML", "-i", "missing"), 1, "missing"),
        (("-o", "old.HTML", "-i", "empty"), 1, "no samples to draw"),
    ],
)
def test_a_failure_touches_no_file(lab, args, status, message):
    service(lab)
    MadeUp().write(lab.dir / "empty")
    (lab.dir / "recording.svg").write_bytes(lab.data.read_bytes())
    (lab.dir / "old.HTML").write_text("old")
    before = {path: path.read_bytes() for path in lab.dir.iterdir()}
    assert message in lab.read("flame", *args, status=status).stderr
    assert {path: path.read_bytes() for path in lab.dir.iterdir()} == before


def test_a_diff_needs_samples_on_both_sides(lab):
    a, _ = two_sides(lab)
    MadeUp().write(lab.dir / "empty")
    assert "B has no samples" in lab.read("diff", a, "empty", "-o", "out.html", status=1).stderr
    assert not (lab.dir / "out.html").exists()


def test_a_recording_without_call_graphs_is_flat_and_says_why(lab):
    made = Recording().start(7, "app")
    made.add_samples(7, "parse", 3)
    made.add_samples(7, "send", 1)
    made.write(lab.data)
    picture = Picture(lab)
    assert picture.rows()[2:] == [["[parse] 75", "[send] 25"]]
    assert "record with -g" in picture.stderr and "record with -g" in picture.captions[2]
