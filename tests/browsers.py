"""Headless Chromium and Firefox, driven by Selenium. Both come from PATH, and nothing is downloaded."""

import base64
import os
import shutil

import pytest
from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.print_page_options import PrintOptions
from selenium.webdriver.support.ui import WebDriverWait

# The names that each browser goes by, and its driver's.
PROGRAMS = {
    # Chrome comes first because Ubuntu 24.04 denies a sandbox to a Chromium that was unpacked by hand.
    "chromium": (("google-chrome", "chromium", "chromium-browser"), "chromedriver"),
    "firefox": (("firefox", "firefox-esr"), "geckodriver"),
}
_CHROMIUM_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
# geckodriver itself turns off updates, telemetry and safe browsing.
_FIREFOX_PREFERENCES = {
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disablePrefetch": True,
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


def _lacks(what):
    (pytest.fail if "CI" in os.environ else pytest.skip)(f"needs {what}")


def _driver(name, dark):
    names, driver_name = PROGRAMS[name]
    program, driver = next(filter(None, map(shutil.which, names)), None), shutil.which(driver_name)
    if not (program and driver):
        _lacks(f"{name} and {driver_name} on PATH")
    options = webdriver.ChromeOptions() if name == "chromium" else webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    if name == "chromium":
        root = hasattr(os, "geteuid") and os.geteuid() == 0
        scheme = f"--blink-settings=preferredColorScheme={int(not dark)}"
        for flag in (*_CHROMIUM_FLAGS, scheme, *["--no-sandbox"] * root):
            options.add_argument(flag)
        return webdriver.Chrome(options, webdriver.ChromeService(driver))
    options.add_argument("-headless")
    scheme = {"layout.css.prefers-color-scheme.content-override": int(not dark)}
    for key, value in (_FIREFOX_PREFERENCES | scheme).items():
        options.set_preference(key, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(driver))


class Browser:
    """`driver` is Selenium's own. `problems` gathers scripts' errors, and warnings on the console."""

    def __init__(self, name, dark=False):
        self.name, self.driver, self.problems = name, _driver(name, dark), []
        self.driver.script.add_javascript_error_handler(lambda entry: self.problems.append(entry.text))
        self.driver.script.add_console_message_handler(self._heard)

    def _heard(self, entry):
        if entry.level in ("warn", "error"):
            self.problems.append(entry.text)

    def open(self, url, width=1280, height=720):
        self.driver.get("about:blank")  # or an address that differs only after its # would load nothing
        self.resize(width, height)
        self.driver.get(url)

    def resize(self, width, height):
        """Of the page itself, which can be narrower than any window."""
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle, viewport={"width": width, "height": height}
        )

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def find_all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def evaluate(self, expression, *arguments):
        """The value of a JavaScript expression, or of the promise that it gives."""
        return self.driver.execute_script(f"return ({expression})", *arguments)

    def wait(self, expression, seconds=30):
        """The value of a JavaScript expression, once it is true."""
        return WebDriverWait(self.driver, seconds, 0.05).until(
            lambda _: self.evaluate(expression), f"{expression} never held. Problems: {self.problems}"
        )

    def requests(self):
        """The addresses that the page has asked for, besides its own."""
        names = self.evaluate("performance.getEntriesByType('resource').map(each => each.name)")
        return [name for name in names if not name.startswith(("data:", "blob:"))]

    def pdf(self):
        """The page as it prints on A4."""
        options = PrintOptions()
        options.page_width, options.page_height, options.shrink_to_fit = 21.0, 29.7, False
        return base64.b64decode(self.driver.print_page(options))


@pytest.fixture(scope="session", params=PROGRAMS)
def started_browser(request):
    try:
        started = Browser(request.param)
    except WebDriverException as error:  # as when the driver is for another version, or the browser a stub
        _lacks(f"a {request.param} that its driver can start: {error.msg}")
    yield started
    started.driver.quit()


@pytest.fixture
def browser(started_browser):
    """Each browser in turn. The test fails if its pages raised an error or gave a warning."""
    started_browser.problems.clear()
    yield started_browser
    started_browser.driver.get("about:blank")
    assert started_browser.problems == []
