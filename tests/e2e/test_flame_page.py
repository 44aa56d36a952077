"""The flame graph's page, in headless Chromium."""

import re

import pytest
from selenium.webdriver.common.keys import Keys

from browser import Page, start_chromium
from flame_recordings import HOSTILE, Recording, hostile, many_stacks, service, two_sides
from made_up import PERIOD, MadeUp
from test_symbols import build_inlined

pytestmark = pytest.mark.program("chromedriver")

SERVICE_ROWS = [
    ["all 100.0%"],
    ["server 80.0%", "cron 20.0%"],
    ["[main] 80.0%", "[main] 20.0%"],
    ["[parse] 50.0%", "[send] 30.0%", "[parse] 20.0%"],
    ["[parse] 20.0%", "tcp_write 30.0%"],
]


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    driver = start_chromium(tmp_path_factory.mktemp("chromium"))
    yield driver
    driver.quit()


@pytest.fixture
def show(lab, chromium):
    def show(*args, command="flame", **options):
        lab.read(command, *args, "-o", "out.html")
        return Page(chromium, lab.dir / "out.html", **options)

    yield show
    assert [entry["message"] for entry in chromium.get_log("browser") if entry["level"] == "SEVERE"] == []


def test_a_click_zooms_and_the_pointer_shows_details(lab, show):
    page = show(*service(lab))
    assert page.rows() == SERVICE_ROWS
    assert page.text("summary") == "100 ms on the CPU · 100 samples · idle left out: 75.00%"
    page.hover(3, 0.1)
    assert page.text("tooltip").split() == "[parse] user, parse total 50.00%, 50 ms self 30.00%, 30 ms samples 50".split()
    page.click(3, 0.6)
    assert page.rows() == [["all 100.0%"], ["server 80.0%"], ["[main] 80.0%"], ["[send] 30.0%"], ["tcp_write 30.0%"]]
    page.click(4, 0.99)
    assert page.text("status").startswith("tcp_write · total 30.00%, 30 ms · self 30.00%, 30 ms · samples 30 · kernel")
    page.element("reset-zoom").click()
    assert page.rows() == SERVICE_ROWS


def test_a_search_counts_nested_matches_once(lab, show):
    page = show(*service(lab))
    before = page.color_at("graph", 0.3, 62)
    assert page.search(" PARSE ") == "70.00% matched"
    assert before != page.color_at("graph", 0.3, 62) == page.color_at("graph", 0.9, 62) != page.color_at("graph", 0.6, 62)
    zooms = []
    for _ in range(3):
        page.press(Keys.ENTER)
        zooms.append(page.rows()[3])
    assert zooms == [["[parse] 50.0%"], ["[parse] 20.0%"], SERVICE_ROWS[3]]
    assert page.search("/^tcp_|cron/") == "50.00% matched"
    assert page.search("[send") == "30.00% matched"
    assert page.search("/[send/") == "bad expression"
    assert page.search("do_idle") == "no match"


def test_callees_first(lab, show):
    page = show(*service(lab), "--reverse")
    assert page.rows()[1:3] == [["[parse] 70.0%", "tcp_write 30.0%"], ["[main] 50.0%", "[parse] 20.0%", "[send] 30.0%"]]
    page.choose("Callers first")
    assert page.rows() == SERVICE_ROWS


def test_a_drag_selects_a_window(lab, show):
    page = show(*service(lab), zone="Asia/Kolkata")
    assert page.text("window") == "2026-03-01 15:41:12.000000 to 15:41:12.400000 UTC+05:30 (400 ms)"
    assert "15:41:12.20" in [text for text, *_ in page.painted("timeline")]
    page.drag(0.22, 0.11)  # there are 40 bars, of 10 ms each
    assert page.text("window") == "2026-03-01 15:41:12.040000 to 15:41:12.090000 UTC+05:30 (50 ms)"
    assert page.text("summary") == "50 ms on the CPU · 50 samples"
    assert page.rows()[3] == ["[send] 60.0%", "[parse] 20.0%", "[parse] 20.0%"]
    assert page.search("send") == "60.00% matched"
    page.drag(0.6, 0.7)
    assert page.rows() == [] and page.element("empty").is_displayed()
    page.element("clear-window").click()
    assert page.rows() == SERVICE_ROWS


def test_the_choice_of_event_thread_and_idle_time(lab, show):
    page = show(*service(lab))
    page.choose("Idle")
    assert page.rows()[1][:2] == ["swapper 75.0%", "server 20.0%"]
    page.choose("Idle")
    page.choose("Off CPU")
    assert page.text("summary") == "100 ms off the CPU · 1 sample" and page.rows()[-1] == ["[send] 100.0%"]
    page.drag(0.88, 0.99)
    assert page.text("summary").startswith("50 ms off the CPU")
    page.press(Keys.ESCAPE)
    page.choose("Both")
    assert page.rows()[3][0] == "[send] 65.0%"
    assert "on the CPU 50.00%, 100 ms · off the CPU 50.00%, 100 ms" in page.text("status")
    assert page.options("task") == [
        "All processes", "swapper (pid 0)", "server (pid 7)", "\u2003server (tid 7)", "\u2003sender (tid 8)", "cron (pid 9)",
    ]  # fmt: skip
    for task, total in (("sender (tid 8)", 30), ("server (pid 7)", 180), ("swapper (pid 0)", 300)):
        page.select("task", task)
        assert page.text("summary").startswith(f"{total} ms on and off the CPU")


def test_the_keyboard_does_it_all(lab, show):
    page = show(*service(lab))
    page.press(Keys.DOWN * 3, Keys.RIGHT)
    assert page.text("status").startswith("[send] · total 30.00%")
    page.press(Keys.RIGHT, Keys.ENTER)
    assert page.rows()[1:] == [["cron 20.0%"], ["[main] 20.0%"], ["[parse] 20.0%"]]
    page.press(Keys.ESCAPE, Keys.DOWN * 3, Keys.ENTER, Keys.BACKSPACE)
    assert page.rows()[3] == ["[parse] 50.0%", "[send] 30.0%"]
    page.press("r")
    assert page.rows()[1] == ["[parse] 70.0%", "tcp_write 30.0%"]
    page.press("r", "/", "cron")
    assert page.text("matched") == "20.00% matched"
    page.press(Keys.ESCAPE, "t", Keys.RIGHT * 5)
    page.press(Keys.RIGHT * 2, Keys.LEFT, holding=Keys.SHIFT)
    assert page.text("window") == "2026-03-01 10:11:12.040000 to 10:11:12.060000 UTC (20 ms)"
    assert page.rows()[3] == ["[parse] 50.0%", "[send] 50.0%"]
    page.press(Keys.ESCAPE, "?")
    assert page.rows() == SERVICE_ROWS and page.text("matched") == "" and page.element("help").is_displayed()


def test_losses_are_marked_in_both_themes_and_at_any_width(lab, show):
    page = show(*service(lab), width=360)
    assert "tallest bar: 1.00 CPUs" in page.text("time-hint")
    assert page.text("warnings") == "The recording lost 5 samples."
    assert page.run("return document.documentElement.scrollWidth") <= 360 and len(page.rows()) == 5
    assert page.color_at("timeline", 0.5, 1) == (0xB4, 0x23, 0x18, 255) != page.color_at("timeline", 0.6, 1)
    page.set_scheme("dark")
    page.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
    assert page.color_at("timeline", 0.5, 1) == (0xFF, 0x9C, 0x8F, 255)


def test_kinds_of_frame_differ_in_color_and_in_edge(lab, show):
    args, made = service(lab), Recording().start(7, "app")
    made.add_samples(7, "main JIT tcp_write", 4)
    made.cut_stacks_at(3)
    made.write(lab.data)
    page = show(*args)
    assert [row[0].removesuffix(" 100.0%") for row in page.rows()[2:]] == [
        "[callers missing]", "[main]", "[JIT code]", "tcp_write",
    ]  # fmt: skip
    assert page.text("legend").split("\n") == ["user", "kernel", "JIT", "process", "cut stack"]
    fills = [page.color_at("graph", 0.5, 20 * row + 2) for row in range(2, 6)]
    script = """const [row] = arguments, context = document.getElementById("graph").getContext("2d");
        const reds = y => context.getImageData(200, 20 * row + y, 28, 1).data.filter((_, i) => i % 4 === 0);
        return [...reds(18)].map(red => Number(red !== reds(2)[0])).join("");"""
    assert len(set(fills)) == len({page.run(script, row) for row in range(2, 6)}) == 4


@pytest.mark.program("gcc")
def test_inlined_frames_of_a_real_recording(lab, show):
    lab.require_user_recording()
    lab.record("-e", "cpu-clock:u", "--call-graph", "dwarf", "--", build_inlined(lab, "app", "gcc"))
    page = show("--inline")
    assert float(page.search("middle").split("%")[0]) > 50
    page.press(Keys.ENTER)
    assert re.fullmatch(r"middle · .* · user, inlined, app", page.text("status")) and "inlined" in page.text("legend")


def test_names_stay_text_and_nothing_can_be_loaded(lab, show):
    page = show(*hostile(lab), width=2600)
    assert {label.rsplit(" ", 1)[0].strip("[]") for label in page.rows()[2]} == set(HOSTILE.values())
    assert page.rows()[1] == ["</script><b> 100.0%"] and page.options("task")[1] == "</script><b> (pid 7)"
    assert page.driver.title == page.text("title") == r"</title><script>a&amp;\xff"
    assert page.search("<img") == "12.50% matched"
    page.press(Keys.ENTER)
    page.hover(2, 0.5)
    assert page.text("tooltip").startswith("[<img src=x onerror=alert(1)>]")
    assert page.run("return [document.querySelectorAll('img, b').length, document.scripts.length]") == [0, 2]
    assert page.run("return fetch('data:,x').then(() => 'loaded', () => 'refused')") == "refused"
    assert any("Content Security Policy" in complaint for complaint in page.complaints())


def test_a_hundred_thousand_stacks(lab, show):
    many_stacks(lab, 100_000)
    page = show()
    assert page.text("summary") == "100 s on the CPU · 100,000 samples"
    assert page.search("f7") == f"{100 * (1 - 0.9**5):.2f}% matched"
    for row in range(3, 8):
        page.click(row, 0.35)
    assert [row[0].split()[0] for row in page.rows()[3:]] == ["[f3]"] * 5 and "samples 1 " in page.text("status")
    page.choose("Callees first")
    assert page.rows()[1] == [f"[f{digit}] 10.0%" for digit in range(10)]


@pytest.mark.parametrize("args, last", [((), "[send]"), (("--reverse",), "deep")])
def test_the_end_of_a_deep_stack_can_be_reached(lab, show, args, last):
    made = Recording().start(7, "deep")
    made.add_samples(7, "parse " * 8000 + "send", 1)
    made.write(lab.data)
    page = show(*args)
    page.search(last)
    page.press(Keys.ENTER)
    page.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
    assert page.rows()[-1] == [f"{last} 100.0%"]


def test_files_with_and_without_dates_have_no_timeline(lab, show):
    arguments = service(lab)
    made = MadeUp(fields=PERIOD)
    made.sample(7, 0x1000, period=10**6)
    page = show(*arguments, lab.data, made.write(lab.dir / "undated"))
    assert "101 samples" in page.text("summary") and not page.element("time").is_displayed()


def test_a_diff(lab, show):
    page = show(*two_sides(lab), command="diff")
    assert page.text("summary").startswith("A 1 s on the CPU, B 3 s on the CPU")
    assert page.element("basis").get_attribute("value") == "Compare per second"
    changes = [re.fullmatch(r"(.*) (.)([\d.]+) ms/s", label).groups() for label in page.rows()[3][:3]]
    assert [(name, sign, round(float(ms), -1)) for name, sign, ms in changes] == [
        ("▲ [parse]", "+", 600), ("▼ [send]", "−", 400), ("▼ [old]", "−", 400),
    ]  # fmt: skip
    grown, gone = page.color_at("graph", 0.2, 62), page.color_at("graph", 0.8, 62)
    assert grown[0] > grown[2] and gone[0] < gone[2]
    page.click(3, 0.8)
    assert page.text("status").startswith("[old] · A 40.00%, 400 ms · B 0.00%, 0 s") and "gone" in page.text("status")
    page.press(Keys.ESCAPE)
    page.select("basis", "Compare totals")
    assert page.rows()[3][0] == "▲ [parse] +2 s"
    page.select("basis", "Compare shares")
    page.select("widths", "Widths of B")
    assert [label.split()[1] for label in page.rows()[3]] == ["[parse]", "[new]", "[send]"]
    assert page.rows()[3][0] == "▲ [parse] +60.00 points" and page.search("send") == "A 50.00%, B 10.00%"
