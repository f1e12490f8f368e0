"""The report in headless Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from report_support import AWKWARD, FISH, TITLE, run

CHROMIUM = shutil.which("chromium")
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
pytestmark = pytest.mark.skipif(not CHROMIUM and "CI" not in os.environ, reason="needs chromium")


@pytest.fixture
def opened(tmp_path):
    """Opens a study's report, and afterwards checks that it made no complaint and asked for nothing."""
    assert CHROMIUM, "chromium is not installed"
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    problems, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS + ["--no-sandbox"] * root)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: requests.append(request.url))

        def open_report(study):
            results = run(study, tmp_path, report=True)
            page.goto((tmp_path / "report.html").as_uri())
            return page, results

        yield open_report
        browser.close()
    assert problems == []
    assert [url for url in requests if not url.startswith("data:")] == [(tmp_path / "report.html").as_uri()]


def test_the_picker_and_the_sorting_work(opened):
    page, results = opened(FISH | {"factors": {"n": [5, 100], "N": 10, "phi": [0.25, 0.5]}})
    expect(page.locator("#findings dd p").first).to_be_in_viewport()
    expect(page.locator("img").first).to_be_in_viewport()
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

    means = results.summary.query("measure == 'empirical_se' and method == 'binomial'")
    assert page.locator("#picker option").count() == len(means) == 4
    drawings = set()
    for row in reversed(list(means.itertuples())):
        page.select_option("#picker", index=row.scenario - 1)
        expect(page.locator("#view .table figcaption")).to_contain_text(f"n = {row.n}, phi = {row.phi}")
        cell = page.locator("#view tr", has_text="Empirical SE").locator("td").nth(1).inner_text()
        assert float(cell.split()[0]) == pytest.approx(row.value, abs=row.mcse)
        assert page.locator("#view svg").count() == 4
        drawings.add(page.locator("#view .bars").first.get_attribute("d"))
    assert len(drawings) == 4

    table = page.locator("#results table").first
    for descending in (False, True):
        table.get_by_role("button", name="Bias").click()
        cells = table.locator("tbody td:nth-child(4)").all_inner_texts()
        values = [float(text.split()[0].replace("−", "-")) for text in cells]
        assert len(values) == 8
        assert values == sorted(values, reverse=descending)


def test_awkward_names_stay_text_and_the_page_fits_a_phone(opened):
    page, _ = opened(AWKWARD)
    assert page.title() == page.locator("h1").inner_text() == TITLE
    for index, level in reversed(list(enumerate(AWKWARD["factors"]["arm_name"]))):
        page.select_option("#picker", index=index)
        expect(page.locator("#view .table figcaption")).to_contain_text(level)
    assert page.locator("script").count() == 1
    assert page.locator("#view img").count() == 0
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    # Panels keep a size that can be read, and scroll.
    assert page.locator(".plot:not(.narrow) img").first.bounding_box()["width"] >= 500


def test_a_table_of_many_methods_scrolls_by_itself(opened):
    method = {"family": "normal", "formula": "y ~ 1", "estimates": {"centre": "fit.mean"}}
    study = {"replicates": 20, "factors": {"n": 5}, "data": {"y": "normal()"}, "estimands": {"centre": 0}}
    page, _ = opened(study | {"methods": {f"a_long_method_name_{i}": method for i in range(12)}})
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
