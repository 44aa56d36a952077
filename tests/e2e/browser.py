"""Headless Chromium, and a flame graph's page as its user sees and works it."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

ROW_HEIGHT = 20
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync
    --disable-component-update --disable-dev-shm-usage --window-size=1280,900""".split()

# A canvas cannot be asked what it shows, so this notes each text as it is painted.
NOTE_TEXTS = """
    const painter = CanvasRenderingContext2D.prototype, { clearRect, fillText } = painter;
    painter.clearRect = function (...args) { this.canvas.texts = []; clearRect.apply(this, args); };
    painter.fillText = function (...args) { this.canvas.texts.push(args); fillText.apply(this, args); };
"""


def start_chromium(folder):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in [*FLAGS, f"--user-data-dir={folder}/profile", *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    service = Service(shutil.which("chromedriver"), env={**os.environ, "HOME": str(folder)})
    driver = webdriver.Chrome(service=service, options=options)
    driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": f"{{ {NOTE_TEXTS} }}"})
    return driver


class Page:
    def __init__(self, driver, path, width=1280, height=800, scheme="light", zone="UTC"):
        self.driver = driver
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": zone})
        self.set_scheme(scheme)
        driver.get(path.as_uri())

    def set_scheme(self, scheme):
        features = {"prefers-color-scheme": scheme, "prefers-reduced-motion": "reduce"}
        features = [{"name": name, "value": value} for name, value in features.items()]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def complaints(self):
        """Errors of the script, and whatever the page tried to load against its policy."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

    def run(self, script, *args):
        return self.driver.execute_script(script, *args)

    def element(self, name):
        return self.driver.find_element(By.ID, name)

    def text(self, name):
        return self.run("return document.getElementById(arguments[0]).innerText", name)

    def painted(self, canvas):
        return self.run("return document.getElementById(arguments[0]).texts", canvas)

    def rows(self):
        """The labels in sight, each with the figure at its right."""
        rows = {}
        for text, _, y, *room in self.painted("graph"):
            row = rows.setdefault(y, [])
            row.append(text if room else f"{row.pop()} {text}")
        return [rows[y] for y in sorted(rows)]

    def color_at(self, canvas, part, y):
        script = """const [id, part, y] = arguments, canvas = document.getElementById(id);
            return [...canvas.getContext("2d").getImageData(canvas.width * part, y, 1, 1).data];"""
        return tuple(self.run(script, canvas, part, y))

    def mouse(self, kind, canvas, part, y, is_down=False):
        """At that part of the canvas's width."""
        box = self.run("return document.getElementById(arguments[0]).getBoundingClientRect().toJSON()", canvas)
        place = {"x": box["x"] + part * box["width"], "y": box["y"] + y, "buttons": int(is_down), "clickCount": 1}
        button = "left" if is_down or kind != "mouseMoved" else "none"
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": kind, "button": button, **place})

    def hover(self, row, part):
        self.mouse("mouseMoved", "graph", part, (row + 0.5) * ROW_HEIGHT)

    def click(self, row, part):
        self.mouse("mousePressed", "graph", part, (row + 0.5) * ROW_HEIGHT, True)
        self.mouse("mouseReleased", "graph", part, (row + 0.5) * ROW_HEIGHT)

    def drag(self, start, end):
        self.mouse("mousePressed", "timeline", start, 30, True)
        self.mouse("mouseMoved", "timeline", end, 30, True)
        self.mouse("mouseReleased", "timeline", end, 30)

    def press(self, *keys, holding=None):
        actions = ActionChains(self.driver)
        if holding:
            actions.key_down(holding).send_keys(*keys).key_up(holding).perform()
        else:
            actions.send_keys(*keys).perform()

    def search(self, query):
        self.element("search").clear()
        self.element("search").send_keys(query)
        return self.text("matched")

    def choose(self, label):
        self.driver.find_element(By.XPATH, f"//label[normalize-space()='{label}']").click()

    def options(self, name):
        return self.run("return [...document.getElementById(arguments[0]).options].map(each => each.label)", name)

    def select(self, name, label):
        Select(self.element(name)).select_by_index([each.strip() for each in self.options(name)].index(label))
