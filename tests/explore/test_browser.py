"""The live and the exported page in Chromium and Firefox, driven as a presenter would, against `run`."""

import base64
import io

import numpy as np
import pytest
from PIL import Image
from selenium.webdriver import ActionChains, Keys

import simstudy

SETTINGS = {"n": [30, 100], "phi": 0.25}
MARKUP = "<img src=x onerror=alert(1)></script>$$x$$"


@pytest.fixture(scope="module")
def results(configs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return simstudy.run(
        configs / "fish.yaml", folder, replicates=1000, settings=SETTINGS, jobs=1, report=False
    )


@pytest.fixture(scope="module")
def live():
    with simstudy.explore_study(port=0, framed=False) as page:
        yield page.url


@pytest.fixture(scope="module")
def exported(configs, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "fish.html"
    return simstudy.export_page(configs / "fish.yaml", path, settings=SETTINGS).as_uri()


class Page:
    def __init__(self, browser, url, *size):
        self.browser, self.evaluate = browser, browser.evaluate
        browser.open(url, *size)
        self.settle()

    def settle(self):
        self.browser.wait("document.body.ariaBusy === 'false'")

    def click(self, selector):
        self.browser.find(selector).click()
        self.settle()

    def press(self, keys):
        for key in keys:
            ActionChains(self.browser.driver).send_keys(key).perform()
            self.settle()

    def axis(self):
        return self.evaluate(
            "['start', 'end'].map((end) => arguments[0].chart.figure.x_range[end])",
            self.browser.find("#many .chart"),
        )

    def value(self, name):
        return self.browser.find(f"[name='value {name}']").get_property("value")

    def text(self, selector):
        return " ".join(self.browser.find(selector).text.split())

    def pointer(self, selector, x, y, chain=None):
        """Moves to a point in a chart's own units."""
        holder = self.browser.find(selector)
        # Lays it out now. Bokeh's `ready` would never settle once one paint has replaced another.
        self.evaluate("arguments[0].chart.view.repaint()", holder)
        left, top = self.evaluate(
            """((holder, x, y) => [
                 holder.chart.view.frame.x_scale.compute(x) - holder.clientWidth / 2,
                 holder.chart.view.frame.y_scale.compute(y) - holder.clientHeight / 2,
               ])(...arguments)""",
            holder,
            x,
            y,
        )
        return (chain or ActionChains(self.browser.driver, duration=0)).move_to_element_with_offset(
            holder, round(left), round(top)
        )

    def marks(self, selector, kind):
        data = self.evaluate(
            "arguments[0].chart.renderers[arguments[1]].data_source.data", self.browser.find(selector), kind
        )
        return [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]

    def saved(self, selector):
        self.evaluate(
            "void (window.file = null, window.download = (name, blob) => (window.file = [name, blob]))"
        )
        self.click(selector)
        name = self.browser.wait("window.file?.[0]")
        read = """new Promise((done) => {
          const reader = Object.assign(new FileReader(), { onload: () => done(reader.result) });
          reader.readAsDataURL(window.file[1]);
        })"""
        return name, base64.b64decode(self.evaluate(read).partition(",")[2])


def shows_run(page, results, n, count):
    rows = results.estimates.query("n == @n and method == 'binomial'")[:count]
    missed = ((rows["lower"] > 0.25) | (rows["upper"] < 0.25)).to_numpy()
    bias, coverage = (page.text(f"[data-measure={name}] td span") for name in ("bias", "coverage"))
    for text, value in (
        (bias.replace("−", "-"), rows["estimate"].mean() - 0.25),
        (coverage[:-1], 100 - 100 * missed.mean()),
    ):
        assert float(text) == pytest.approx(value, abs=0.51 * 10.0 ** -len(text.partition(".")[2]))
    axis = page.axis()
    intervals = [each["xs"] for each in page.marks("#many .chart", "line")[: min(count, 50)]]
    assert np.array(intervals) == pytest.approx(
        rows[["lower", "upper"]][:50].to_numpy().clip(*axis), abs=1e-4
    )
    assert [each["marker"] for each in page.marks("#many .chart", "dot")].count("x") == missed[:50].sum()
    (outline,) = (each for each in page.marks("#many .chart", "area") if each["fill_alpha"] > 0.6)
    counts, heights = (
        np.histogram(rows["estimate"], outline["xs"][::2])[0],
        np.array(outline["ys"][1:-1:2]) - 0.6,
    )
    assert heights / heights.sum() == pytest.approx(counts / counts.sum(), abs=1e-6)
    assert counts.sum() >= count - 2
    return rows, missed


@pytest.mark.parametrize("kind", ["live", "exported"])
def test_a_lecture(browser, kind, request, results):
    page = Page(browser, request.getfixturevalue(kind) + "fish" * (kind == "live"))
    assert page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]") == [
        1280,
        720,
    ]
    page.click("[data-count='10']")
    page.press(" ")
    assert (page.text("#many h2"), page.text("#sample h2")) == ("12 samples", "Sample 12")
    shows_run(page, results, 30, 12)
    page.press("3")
    rows, missed = shows_run(page, results, 30, 1000)
    assert page.text("[data-measure=coverage] td:last-child small") == "(97.7%)"

    cross = next(each for each in page.marks("#many .chart", "dot") if each["marker"] == "x")
    page.pointer("#many .chart", 0.25, cross["y"]).click().perform()
    page.settle()
    row = rows.iloc[missed.argmax()]
    assert page.text("#sample h2") == f"Sample {row['replicate']}"
    assert page.text(
        ".results tbody tr"
    ) == "binomial {estimate:.3f} {se:.3f} {lower:.3f} to {upper:.3f}".format(**row)

    axis = page.axis()
    page.click("#pin")
    page.evaluate("void document.querySelector('[name=n]').focus()")
    while int(page.value("n")) < 100:
        page.press(Keys.RIGHT)
    page.evaluate("void document.activeElement.blur()")
    assert page.axis() == axis
    assert "Grey: n = 30" in page.text("#many .side")
    page.press("p")
    shows_run(page, results, 100, 1000)

    table = page.text(".measures")
    page.click("[name=poisson]")
    assert "poisson" not in page.text("main")
    browser.driver.back()
    browser.wait("document.querySelector('[name=poisson]').ariaPressed === 'true'")
    page.settle()
    assert page.text(".measures") == table
    browser.driver.refresh()
    page.settle()
    assert (page.text(".measures"), page.axis()) == (table, axis)
    page.press("z")
    assert page.axis() == [-4.5, 4.5]

    name, study = page.saved("#save")
    assert name == "fish-n100-N10-phi0.25.yaml" and b"  n: 100\n" in study
    image = Image.open(io.BytesIO(page.saved("[data-do=image][data-panel=likelihood]")[1])).convert("RGB")
    assert (np.array(image) == (0xD5, 0x5E, 0x00)).all(axis=2).sum() > 2000  # the Poisson's curve
    assert all(each.startswith("http://127.0.0.1") for each in browser.requests())
    assert kind == "live" or not browser.requests()


@pytest.mark.parametrize("kind", ["live", "exported"])
def test_predict_reveal_and_the_layers(browser, kind, request):
    page = Page(browser, request.getfixturevalue(kind) + "fish" * (kind == "live"))
    page.click("#ask")
    assert "0.29" not in page.text("body") and not browser.find("#likelihood").is_displayed()
    page.click("#question .choices button")
    page.press(Keys.PAGE_DOWN)
    assert "✓ The Poisson You said: The binomial" in page.text("#question")
    assert "binomial 0.290 0.026" in page.text(".results")

    held = page.pointer("#likelihood .chart", 0.3, 0.5).click_and_hold()
    page.pointer("#likelihood .chart", 0.25, 0.5, held).release().perform()
    page.settle()
    ratio = (0.25 / 0.29) ** 87 * (0.75 / 0.71) ** 213
    assert page.text(".readout").startswith(f"survival = 0.25 Likelihood ratio binomial {ratio:.2f}")
    assert page.marks("#sample .chart", "line")[0]["ys"][0] == pytest.approx(0.75**10, abs=1e-3)

    seen = []
    for _ in range(11):
        page.press("n")
        seen.append(page.text(".readout"))
    assert seen[1].split()[5:8] == ["binomial", f"{ratio:.2f}", "64"]  # 87/0.25 − 213/0.75
    assert "binomial 0.241 to 0.343" in seen[3]
    assert "The best is 0.29." in seen[6] and "0.29. It has converged" in seen[10]
    page.click("[data-layer=surface]")
    assert "one parameter" in page.text("#likelihood .absent")


def test_pasted_data_and_a_setting_that_cannot_be_drawn(browser, live):
    page = Page(browser, f"{live}judges")
    page.click("#paste")
    browser.find("textarea").send_keys("two")
    browser.find("#use").click()
    browser.wait("""document.querySelector('.fault').textContent === 'women: "two" is not a number'""")
    browser.find("textarea").send_keys(Keys.BACKSPACE * 3, "2")
    browser.find("#use").click()
    browser.wait("document.querySelector('#sample h2').textContent === 'Our data'")
    assert "wald 0.25 0.15" in page.text(".results")
    for value, message in (("1.25", "p must be between 0 and 1, but is 1.25"), ("0.37", "")):
        browser.find("[name='value p']").send_keys(Keys.BACKSPACE * 5, value, Keys.ENTER)
        page.settle()
        assert message in page.text("#message") and browser.find("#message").is_displayed() == bool(message)
    page.press("2")
    assert (page.text("#sample h2"), page.text("#many h2")) == ("Sample 11", "11 samples")


def test_the_exported_page_on_a_phone_says_what_it_lacks(browser, exported):
    page = Page(browser, f"{exported}#count=30&sample=25&set.n=37&at=nonsense", 390, 844)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert int(page.value("n")) == 30
    assert "first 20 samples" in page.text("#sample .absent")
    page.click("#paste")
    assert "Only the live page takes pasted data" in page.text("#pasting")


def test_a_slow_function_shows_progress_and_users_text_stays_text(browser):
    def slow(data):
        import time

        time.sleep(0.02)
        return {"centre": float(data["y"].mean())}

    study = {
        "title": MARKUP,
        "notes": MARKUP,
        "factors": {"n": 5, "label": [MARKUP, "plain"]},
        "data": {"y": "normal(0, 1)"},
        "estimands": {"centre": 0},
        "methods": {"slow": {"function": slow}},
        "questions": [{"ask": MARKUP, "answer": MARKUP, "choices": [MARKUP]}],
    }
    with simstudy.explore_study(study, port=0) as live:
        page = Page(browser, live.url)
        assert "does not apply" in page.text("#likelihood .absent")
        page.click("#ask")
        assert page.text("h1") == page.text("#question h2") == page.text("select option") == MARKUP
        assert not browser.find_all("img")
        browser.find("[data-do=reveal]").click()
        browser.wait("/^\\d+ of 1,000$/.test(document.querySelector('#many h2').textContent)")
        assert browser.find("progress").is_displayed()
        page.press("0")
        assert page.text("#many h2") == "1 sample"
        browser.driver.get("about:blank")


def test_a_notebooks_narrow_cell_shows_the_projectors_layout_whole(browser, tmp_path):
    with simstudy.explore_study(port=0) as page:
        frame = page._repr_html_().replace(page.url, "about:blank")  # only its size matters here
    (tmp_path / "cell.html").write_text(f'<!doctype html><div style="width: 640px">{frame}</div>')
    browser.open((tmp_path / "cell.html").as_uri())
    browser.wait("document.querySelector('iframe').getBoundingClientRect().width === 640")
    assert browser.evaluate("[frames[0].innerWidth, frames[0].innerHeight]") == [1280, 720]
    assert browser.find("div div").size == {"width": 640, "height": 360}
