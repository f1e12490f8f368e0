"""The report in Chromium and Firefox, on a screen, on a phone and on paper."""

import io
import re

import pytest
from pdfminer.high_level import extract_pages
from pdfminer.layout import LTChar, LTImage
from report_support import AWKWARD, LEVEL, METHOD, POWER, TITLE, run
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.support.ui import Select

LOGIT = {"family": "bernoulli", "formula": "y ~ x", "estimates": {"log_odds_ratio": "coef.x"}}
ML, FIRTH = "maximum_likelihood_wald", "firth_penalised_likelihood_wald"
LONG = {
    "title": "Sparse logistic regression",
    "aim": "Which interval keeps its coverage?",
    "seed": 12,
    "replicates": 40,
    "factors": {
        "n": [15, 60],
        "true_log_odds_ratio": [0, 1.5],
        "exposure_prevalence": [0.1, 0.4],
        "baseline_risk_in_the_unexposed": ["rather_common", "quite_rare"],
    },
    "data": {
        "x": "bernoulli(exposure_prevalence)",
        "base": 'where(baseline_risk_in_the_unexposed == "quite_rare", -2, -1)',
        "y": "bernoulli(expit(base + true_log_odds_ratio * x))",
    },
    "estimands": {"log_odds_ratio": "true_log_odds_ratio"},
    "methods": {ML: LOGIT, FIRTH: LOGIT | {"estimator": "firth"}},
}
PLOTTED = """document.querySelector('#chart .panels').figures.map(figure => Object.fromEntries(
    figure.renderers.filter(each => each.name).map(each => [each.name, [...each.data_source.data.y]])))"""
# How many of the panels' canvases have been painted, and how many panels there are.
PAINTED = """(() => {
    const canvases = (root) => [...root.querySelectorAll('*')].flatMap(each =>
        each.shadowRoot ? canvases(each.shadowRoot) : each.tagName == 'CANVAS' ? [each] : []);
    const painted = (canvas) => canvas.width > 100 &&
        canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
    const panels = [...document.querySelectorAll('.panel')];
    return panels.every(panel => canvases(panel).some(painted)) && panels.length;
})()"""


def studied(study):
    @pytest.fixture(scope="module")
    def results(tmp_path_factory):
        return run(study, tmp_path_factory.mktemp("report"), report=True)

    return results


long, power, awkward = studied(LONG), studied(POWER), studied(AWKWARD)


def settle(browser):
    browser.wait("document.querySelectorAll('.panels[aria-busy=false]').length == 2")


def show(browser, results, address="", width=1280):
    browser.open((results.path / "report.html").as_uri() + address, width)
    settle(browser)


def choose(browser, section, name, text):
    Select(browser.find(f'#{section} select[name="{name}"]')).select_by_visible_text(text)
    settle(browser)


def bottom(browser, selector):
    return browser.evaluate("document.querySelector(arguments[0]).getBoundingClientRect().bottom", selector)


def test_the_answer_is_on_the_first_screen_and_no_figure_is_missing(browser, power):
    show(browser, power)
    assert browser.find(".answer p").text.startswith(power.answer[0])
    assert bottom(browser, "#chart .panels") < 720
    assert browser.wait(PAINTED) == 2 + 3
    wanted = power.summary.query("measure == 'rejection' and delta == 0.5")["value"]
    assert browser.evaluate(PLOTTED)[1]["t"] == pytest.approx(list(100 * wanted))
    images = (
        "[...document.querySelectorAll('figure.plot')].map(each => each.querySelector('img').naturalWidth)"
    )
    assert min(browser.evaluate(images)) > 900
    assert browser.requests() == []


def test_the_chart_follows_its_controls_and_its_address(browser, long):
    show(browser, long)
    assert bottom(browser, ".overview table") < 720
    choose(browser, "chart", "x", "each factor in turn")
    assert len(browser.evaluate(PLOTTED)) == 4
    choose(browser, "chart", "measure", "Root MSE")
    choose(browser, "chart", "x", "n")
    choose(browser, "chart", "panels", "exposure_prevalence")
    choose(browser, "chart", "at.true_log_odds_ratio", "1.5")
    choose(browser, "chart", "at.baseline_risk_in_the_unexposed", "quite_rare")
    browser.find(f'input[name="method {ML}"]').click()
    browser.driver.refresh()
    settle(browser)
    rows = long.summary.query(
        "measure == 'rmse' and method == @FIRTH and true_log_odds_ratio == 1.5 "
        "and baseline_risk_in_the_unexposed == 'quite_rare'"
    )
    wanted = [list(each["value"]) for _, each in rows.groupby("exposure_prevalence")]
    assert browser.evaluate(PLOTTED) == [{FIRTH: pytest.approx(each, rel=1e-4)} for each in wanted]
    ranges = (
        "document.querySelector('#chart .panels').figures.map(each => [each.y_range.start, each.y_range.end])"
    )
    first, second = browser.evaluate(ranges)
    assert first == second

    browser.evaluate("document.querySelector('#findings a[href*=infinite_rate]').click()")
    browser.wait("document.querySelector('#chart [name=measure]').value == 'infinite_rate'")
    browser.wait("Math.abs(document.querySelector('#chart').getBoundingClientRect().top - 48) < 5")
    assert browser.evaluate("document.querySelector('nav').getBoundingClientRect().top") == 0


def test_a_scenario_is_picked_by_its_factors_and_lists_its_troubles(browser, long):
    show(browser, long, "#scenario?number=1")
    choose(browser, "scenario", "factor true_log_odds_ratio", "1.5")
    assert "#scenario?number=5&" in browser.driver.current_url
    rows = long.estimates.query("scenario == 5 and method == @ML and status == 'infinite'")
    caption = browser.find("#scenario .drawn figcaption").text
    assert f"for {ML}: {len(rows) / 40:.1%} infinite" in caption
    assert "of each method's intervals are drawn" in caption
    (item,) = (each for each in browser.find_all(".failures li") if f"{len(rows)} infinite" in each.text)
    menu = Select(item.find_element("tag name", "select"))
    assert [int(each.text) for each in menu.options] == list(rows["replicate"])
    menu.select_by_index(2)
    assert item.text.endswith(f"simstudy replay . --scenario 5 --replicate {rows['replicate'].iloc[2]}")
    width = long.summary.query("scenario == 5 and method == @FIRTH and measure == 'width'").iloc[0]
    cell = re.search(r"Interval width .*\s(\S+) \(\S+\)$", browser.find("#scenario table").text, re.MULTILINE)
    assert float(cell[1]) == pytest.approx(width["value"], abs=width["mcse"])


def test_tables_filter_and_sort_and_keep_their_labels_on_a_phone(browser, long):
    show(browser, long, width=390)
    assert browser.evaluate("document.documentElement.scrollWidth") <= 390
    choose(browser, "results", "n", "60")
    choose(browser, "results", "Method", FIRTH)
    rows = "[...document.querySelector('#results table').tBodies[0].rows]"
    for descending in (False, True):
        browser.evaluate("document.querySelector('#results th button').click()")
        texts = browser.evaluate(f"{rows}.map(row => (row.cells[1] ?? row).textContent)")
        values = [float(re.match(r"[-\d.]+", text.replace("−", "-"))[0]) for text in texts[1::2]]
        assert (len(values), values) == (8, sorted(values, reverse=descending))
        assert all(text.startswith("n = 60, true_log_odds_ratio") for text in texts[::2])
    assert browser.evaluate("(document.querySelector('#results .scroll').scrollLeft = 9999) && true")
    assert browser.evaluate("document.querySelector('#results .scroll').scrollLeft") > 200
    lefts = browser.evaluate(
        f"{rows}.map(row => (row.querySelector('span') ?? row.cells[0]).getBoundingClientRect().left)"
    )
    assert all(0 < left < 40 for left in lefts)


def test_awkward_names_stay_text_in_either_theme(browser, awkward):
    show(browser, awkward, "#scenario?number=1", 360)
    assert browser.driver.title == browser.find("h1").text == TITLE
    assert browser.find("#scenario option").text == LEVEL
    assert METHOD in browser.evaluate(PLOTTED)[0]
    assert browser.find_all("#scenario img, #chart img, #results img") == []
    assert browser.evaluate("document.documentElement.scrollWidth") <= 360
    background = "getComputedStyle(document.body).backgroundColor"
    assert browser.evaluate(background) == "rgb(255, 255, 255)"
    browser.find("#theme").click()
    settle(browser)
    assert browser.evaluate(background) == "rgb(20, 24, 28)"
    assert browser.wait(PAINTED) == 1 + 3


def leaves(item):
    return [leaf for each in item for leaf in leaves(each)] if hasattr(item, "__iter__") else [item]


def test_in_print_nothing_is_cut_off_or_under_eight_points(browser, long):
    show(browser, long)
    pages = list(extract_pages(io.BytesIO(browser.pdf())))
    letters = [each for each in leaves(pages) if isinstance(each, LTChar) and each.get_text().strip()]
    images = [each for each in leaves(pages) if isinstance(each, LTImage)]
    assert len(pages) <= 12
    assert min(each.size for each in letters) >= 7.95
    assert max(each.x1 for each in letters + images) < pages[0].width - 30
    assert len(images) == len(browser.find_all("figure.plot")) > 3
    # A figure's smallest type is 8.5 pt at its full width.
    assert min(each.width for each in images) >= 72 * 7.2 * 8 / 8.5
    text = "".join(each.get_text() for each in letters).replace("ﬁ", "fi").replace("ﬀ", "ff")
    table = long.table()
    for words in (*table.head[table.keys :], *(f"({row[-1].mcse})" for row in table.rows)):
        assert all(word in text for word in words.split())
    for sentence in long.findings:
        assert "".join(sentence.split())[-25:] in text


def test_a_point_leads_to_its_scenario(browser, power):
    show(browser, power)
    x, y = browser.evaluate("""(() => {
        const view = Bokeh.index.get_one(document.querySelector('#chart .panels').figures[1]);
        const { x, y } = view.model.renderers.find(each => each.name).data_source.data;
        const { left, top } = view.el.getBoundingClientRect();
        return [left + view.frame.x_scale.compute(x[1]), top + view.frame.y_scale.compute(y[1])];
    })()""")
    actions = ActionBuilder(browser.driver)
    actions.pointer_action.move_to_location(round(x), round(y)).click()
    actions.perform()
    browser.wait("location.hash.startsWith('#scenario?number=6&')")
