"""The classroom page in headless Chromium: its first picture, and a slider's 1,000 new replicates.

The targets are 3 s and 150 ms. CPU times, in parentheses, say what a busy machine hides.
"""

import statistics
import subprocess
import sys
import time

import psutil
from timing import ENVIRONMENT, ROOT, SIMSTUDY, row, table

sys.path.append(str(ROOT / "tests"))
from browsers import Browser

SLIDERS = {"fish": "phi", "judges": "p", "variance": "n"}
MOVES = 12
# Moves a slider, and gives the milliseconds until the frame with its histogram, and until all is drawn.
MOVE = """(async (name, by) => {
  const slider = document.querySelector(`[name=${name}]`);
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const start = performance.now();
  slider.value = Number(slider.value) + by;
  slider.dispatchEvent(new Event("input"));
  do await frame(); while (document.body.ariaBusy === "true");
  return [performance.getEntriesByName("many")[0].startTime - start, performance.now() - start];
})(...arguments)"""


def server_cpu(server: subprocess.Popen[str]) -> float:
    return sum(psutil.Process(server.pid).cpu_times()[:2])


def page_cpu(browser: Browser) -> float:
    """Of the page's main thread, since it was opened."""
    metrics = browser.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return next(each["value"] for each in metrics if each["name"] == "TaskDuration")


def measure(browser: Browser, lesson: str) -> None:
    command = [*SIMSTUDY, "explore", ROOT / "configs" / f"{lesson}.yaml", "--no-browser", "--port", "0"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT) as server:
        try:
            browser.open(server.stdout.readline().split()[-1])
            browser.wait("document.body.ariaBusy === 'false'")
            first, first_cpu = time.perf_counter() - start, server_cpu(server)
            browser.find("[data-count='1000']").click()
            browser.wait("document.body.ariaBusy === 'false'")
            browser.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
            before = server_cpu(server) + page_cpu(browser)
            moves = [browser.evaluate(MOVE, SLIDERS[lesson], 1) for _ in range(MOVES)]
            cpu = 1000 * (server_cpu(server) + page_cpu(browser) - before) / MOVES
            browser.driver.execute_cdp_cmd("Performance.disable", {})
            assert browser.find("#many h2").text == "1,000 samples"
        finally:
            server.terminate()
    many, whole = (statistics.median(each) for each in zip(*moves, strict=True))
    row(lesson, f"{first:.1f} ({first_cpu:.1f})", f"{many:.0f}", f"{whole:.0f} ({cpu:.0f})")


if __name__ == "__main__":
    started = Browser("chromium")
    table(
        "lesson",
        "command to first picture, s (server's CPU)",
        "slider to 1,000 new replicates, ms",
        "to all three panels, ms (CPU)",
    )
    try:
        for name in SLIDERS:
            measure(started, name)
    finally:
        started.driver.quit()
