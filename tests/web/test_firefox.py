"""The main views in Debian's Firefox, which Playwright cannot drive."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest

import tensord
from support.daemon import wait_until

marionette = pytest.importorskip("marionette_driver.marionette")
pytestmark = pytest.mark.heavy

# It picks a free port on loopback, and can find no other host to call.
PREFERENCES = {
    "marionette.port": 0,
    "app.normandy.enabled": False,
    "app.shield.optoutstudies.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "nimbus.rollouts.enabled": False,
    "toolkit.telemetry.enabled": False,
}
TEXTS = "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)"
INK = """const canvas = document.querySelector(arguments[0]);
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.some((red, at) => at % 4 == 0 && Math.abs(red - data[at + 2]) > 80);"""


class Firefox:
    def __init__(self, driver, dashboard, home):
        self.driver, self.dashboard, self.home = driver, dashboard, home

    def visit(self, settings):
        self.driver.navigate("about:blank")
        self.driver.navigate(f"{self.dashboard.url}&{settings}")
        self.expect("#status", ["live"])

    def texts(self, selector):
        return self.driver.execute_script(TEXTS, [selector])

    def expect(self, selector, texts):
        wait_until(lambda: self.texts(selector) == texts, f"{texts} in {selector}")

    def expect_ink(self, selector):
        wait_until(lambda: self.texts(selector) and self.driver.execute_script(INK, [selector]))

    def find(self, selector):
        wait_until(lambda: self.texts(selector), selector)
        return self.driver.find_element("css selector", selector)

    def drag(self, selector, start, end):
        """Both are pixels from the element's centre."""
        node = self.find(selector)
        mouse = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(*start, origin=node).pointer_down()
        mouse.pointer_move(*end, duration=50, origin=node).pointer_up().perform()

    def expect_file(self, name, part):
        path = self.home / name
        wait_until(lambda: path.exists() and part in path.read_bytes(), f"{part} in {name}")


@pytest.fixture(scope="module")
def firefox(sweep, tmp_path_factory):
    program = shutil.which("firefox-esr")
    assert program, "these tests need firefox-esr on PATH"
    home = tmp_path_factory.mktemp("firefox")
    preferences = {**PREFERENCES, "browser.download.dir": str(home)}.items()
    lines = (f'user_pref("{key}", {json.dumps(value)});\n' for key, value in preferences)
    (home / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", home]
    env = {**os.environ, "HOME": str(home), "MOZ_CRASHREPORTER_DISABLE": "1"}
    with subprocess.Popen(command, env=env) as process:
        try:
            chosen = home / "MarionetteActivePort"
            port = wait_until(lambda: chosen.exists() and chosen.read_text(), "Firefox", 180)
            driver = marionette.Marionette("127.0.0.1", port=int(port))
            driver.start_session()
            driver.set_window_rect(width=1300, height=900)
            yield Firefox(driver, sweep, home)
            driver.delete_session()
        finally:
            process.kill()


def test_charts_are_drawn_grouped_zoomed_and_live(firefox, sweep):
    firefox.visit("keys=loss&filter=a")
    firefox.expect(".legend li", ["a21.2", "a11.1", "a01"])
    firefox.expect_ink(".curve canvas")
    sweep.td.log("a0", {"later loss": 7}, step=100)
    firefox.expect('[data-key="later loss"] .legend li', ["a07"])
    firefox.drag('[data-key="later loss"] .u-over', (-100, 0), (100, 0))
    wait_until(lambda: "from=" in firefox.driver.get_url(), "the zoom")
    sweep.td.delete("a0/later loss")
    firefox.visit("keys=loss&filter=lr<1&group=lr")
    firefox.expect(".legend li", ["lr=0.0011.1", "lr=0.012.1", "lr=0.13.1"])


def test_the_table_sorts_saves_and_leads_to_a_run(firefox):
    firefox.visit("view=runs&filter=seed=1734567892")
    firefox.find('[title="Sort by loss"]').click()
    firefox.expect("tbody th", ["a2", "b2", "c2", "d2"])
    firefox.find('[title="Download the whole table"]').click()
    firefox.expect_file("runs.csv", b'"d2","failed",1,')
    firefox.find("tbody tr:last-child a").click()
    firefox.expect(".error", ["FloatingPointError: the loss is NaN"])


def test_a_brush_ticks_runs(firefox):
    firefox.visit("view=sweep")
    firefox.drag('[data-column="attr:lr"] .strip', (0, 130), (0, 90))
    firefox.expect(".differences thead a", ["a2", "a1", "a0"])
    firefox.find('[aria-label="Parallel coordinates as PNG"]').click()
    firefox.expect_file("Parallel coordinates.png", b"IEND")


def test_media_and_buffers_are_shown(firefox, sweep):
    sweep.td.log("d0", {"weights": [1.0, 5.0, 2.0] * 20})
    sweep.td.append("points", [1.5, 2.5])
    firefox.visit("view=media")
    firefox.expect_ink('[data-name="d0/weights"] canvas')
    firefox.visit("view=buffers&buffer=points")
    firefox.expect(".rows tbody td", ["[1.5, 2.5]"])


def test_markdown_sound_images_and_tables_are_shown(firefox, sweep):
    sweep.td.run("voice").log(
        {
            "said/text": "**bold** <unk>",
            "said/sound": tensord.Audio(np.zeros(4000), 8000),
            "said/image": tensord.Image(np.eye(8)),
            "said/table": tensord.Table(["n"], [[10], [9]]),
        }
    )
    firefox.visit("view=media&media=said")
    firefox.expect(".markdown :is(p, strong)", ["bold <unk>", "bold"])
    firefox.expect('[data-name="voice/said/image"] .about', ["8 × 8 pixels"])
    wait_until(lambda: firefox.find("audio").get_property("duration") == 0.5, "the sound")
    firefox.find('[title="Sort by n"]').click()
    firefox.expect(".logged td", ["9", "10"])
    sweep.td.delete_run("voice")
