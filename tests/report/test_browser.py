"""The report in Chromium and Firefox."""

import pytest
from report_support import AWKWARD, TITLE, run


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return run(AWKWARD, tmp_path_factory.mktemp("awkward"), report=True)


def test_awkward_names_stay_text_and_the_page_fits_a_phone(browser, awkward):
    browser.open((awkward.path / "report.html").as_uri(), 360, 700)
    assert browser.driver.title == browser.find("h1").text == TITLE
    browser.find_all("#picker option")[1].click()
    browser.wait("document.querySelector('#view .table figcaption').textContent.includes('=1+1')")
    assert browser.find_all("#view img") == []
    assert browser.evaluate("document.documentElement.scrollWidth") <= 360
    assert browser.requests() == []
