"""The classroom page in headless Chromium: its first picture, and a slider's 1,000 new replicates.

The targets are 3 s and 150 ms. The engine's own time for those replicates is given beside them.
"""

import statistics
import subprocess
import sys
import time

from timing import ENVIRONMENT, ROOT, SIMSTUDY, row, table

from simstudy.execution.in_memory import simulate
from simstudy.study.build import make_plan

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


def engine_ms(study: object) -> float:
    scenarios, start = make_plan(study).scenarios, time.perf_counter()
    for scenario in scenarios:
        simulate(scenario, range(1000))
    return 1000 * (time.perf_counter() - start) / len(scenarios)


def measure(browser: Browser, lesson: str) -> None:
    study, start = ROOT / "configs" / f"{lesson}.yaml", time.perf_counter()
    command = [*SIMSTUDY, "explore", study, "--no-browser", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT) as server:
        try:
            browser.open(server.stdout.readline().split()[-1])
            browser.wait("document.body.ariaBusy === 'false'")
            first = time.perf_counter() - start
            browser.find("[data-count='1000']").click()
            browser.wait("document.body.ariaBusy === 'false'")
            many, whole = zip(
                *(browser.evaluate(MOVE, SLIDERS[lesson], 1) for _ in range(MOVES)), strict=True
            )
            assert browser.find("#many h2").text == "1,000 samples"
        finally:
            server.terminate()
    times = (statistics.median(many), max(many), statistics.median(whole), engine_ms(study))
    row(lesson, f"{first:.1f}", *(f"{each:.0f}" for each in times))


if __name__ == "__main__":
    started = Browser("chromium")
    table(
        "lesson",
        "command to first picture (s)",
        "slider to 1,000 on screen (median ms)",
        "slowest",
        "all three panels",
        "the engine alone",
    )
    try:
        for name in SLIDERS:
            measure(started, name)
    finally:
        started.driver.quit()
