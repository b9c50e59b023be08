"""Debian's Chromium and Firefox, which Playwright drives, and which talk only to loopback."""

import os
import shutil
from contextlib import contextmanager

import pytest

# Playwright adds the flags that keep Chromium from calling home.
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic"]
FIREFOX_PREFERENCES = {
    "app.normandy.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
}

in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox-esr"], indirect=True)


def launch(driver, program, home):
    path = shutil.which(program)
    assert path, f"these tests need {program} on PATH"
    if program == "chromium":
        return driver.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
    # This channel is for a Firefox without Playwright's patches, and speaks WebDriver BiDi.
    return driver.firefox.launch(
        channel="moz-firefox",
        executable_path=path,
        firefox_user_prefs=FIREFOX_PREFERENCES,
        env={**os.environ, "HOME": str(home)},
    )


@contextmanager
def watched_page(browser, dashboard, **options):
    """Fails the test on a script's error, a breach of the policy, or a request to elsewhere."""
    with browser.new_context(**{"viewport": {"width": 1300, "height": 800}, **options}) as context:
        page, faults = context.new_page(), []
        origin = f"http://127.0.0.1:{dashboard.port}/"
        own = (origin, f"blob:{origin}", "data:")
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        yield page
        assert faults == []
