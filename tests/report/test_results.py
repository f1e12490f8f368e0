"""Results in Python and in the terminal: tables, plots and messages."""

import io
import json
import re

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from report_support import AWKWARD, ESTIMAND, FISH, MEAN, METHOD, SEPARATION, normal_study, run, summarised
from scipy import stats

import simstudy
from simstudy.measures.digits import with_mcse
from simstudy.report.contents import Contents
from simstudy.report.plots.estimates import Estimates
from simstudy.report.plots.shapes import zips
from simstudy.report.terminal.summary import summary_text


@pytest.fixture(scope="module")
def fish(tmp_path_factory):
    study = FISH | {"factors": {"n": [10, 30], "N": 10, "phi": [0.5, 0.05, 0.25]}}
    return run(study, tmp_path_factory.mktemp("fish"))


def drawn(panel, label):
    return next(line for line in panel.lines if line.get_label() == label)


def test_the_terminal_gives_each_value_with_its_error(fish):
    text = repr(fish)
    row = fish.summary.query(
        "n == 30 and phi == 0.25 and method == 'poisson' and measure == 'coverage'"
    ).iloc[0]
    line = text.split("n = 30, phi = 0.25\n")[1].splitlines()[1]
    assert line.split()[0] == "poisson"
    assert line.endswith("{} ({})".format(*with_mcse(100 * row["value"], 100 * row["mcse"])))
    assert "No fit failed." in text
    assert max(map(len, text.splitlines())) <= 80


def test_the_terminal_shows_failures_and_notes_at_any_width(tmp_path):
    results = run(SEPARATION, tmp_path)
    failed = (results.estimates.query("method == 'ml'")["status"] == "singular").sum()
    for width in (40, 80, 200):
        text = summary_text(Contents(results.folder), width)
        assert max(map(len, text.splitlines())) <= width
        assert f"Failed: ml {failed} " in text
        assert "Why ml failed: this estimate needs a covariate that is constant" in " ".join(text.split())
        assert re.search(r"^ml +-?[\d.]+f", text, re.MULTILINE)
        assert "f: From the finite estimates" in text
        assert text.isascii()


def test_the_terminal_prints_no_control_characters(tmp_path):
    text = repr(run(normal_study(title="[red]a\x1b[2J", methods={"b\x07[/x]": MEAN}), tmp_path))
    assert "[red]a" in text
    assert "[/x]" in text
    assert text.replace("\n", "").isprintable()


def test_a_plot_holds_the_summary_its_target_and_the_exact_curve(fish):
    figure = fish.plot("coverage")
    assert isinstance(figure, Figure)
    assert [panel.get_title() for panel in figure.axes] == ["n = 10", "n = 30"]
    rows = fish.summary.query("n == 30 and method == 'poisson' and measure == 'coverage'").sort_values("phi")
    points = drawn(figure.axes[1], "poisson")
    assert points.get_xydata() == pytest.approx(np.column_stack([rows["phi"], 100 * rows["value"]]))
    assert any(list(line.get_ydata()) == [95, 95] for line in figure.axes[1].lines)
    (curve,) = (
        each
        for each in figure.axes[1].lines
        if len(each.get_xdata()) > 20 and each.get_color() == points.get_color()
    )
    phi, counts = curve.get_xdata()[7], np.arange(301)
    covers = abs(counts / 300 - phi) <= stats.norm.ppf(0.975) * np.sqrt(counts) / 300
    assert curve.get_ydata()[7] == pytest.approx(100 * stats.binom.pmf(counts, 300, phi) @ covers)


def test_a_method_keeps_its_colour_when_others_are_left_out(fish):
    both, alone = fish.plot("bias").axes[0], fish.plot("width", methods="poisson", x="n").axes[0]
    assert drawn(both, "poisson").get_color() == drawn(alone, "poisson").get_color()
    assert drawn(both, "poisson").get_color() != drawn(both, "binomial").get_color()
    assert list(drawn(alone, "poisson").get_xdata()) == [10, 30]


def test_the_plots_of_large_grids_hold_the_summary(fish):
    rows = fish.summary.query("method == 'poisson' and measure == 'se_ratio'")
    cells = fish.plot("se_ratio", kind="heat_map").axes[1].images[0].get_array()
    assert np.array(cells) == pytest.approx(rows.pivot(index="n", columns="phi", values="value").to_numpy())
    steps = drawn(fish.plot("se_ratio", kind="nested_loop").axes[0], "poisson").get_ydata()[:-1]
    assert steps == pytest.approx(rows.sort_values(["phi", "n"])["value"].to_numpy())
    dots = drawn(fish.plot("se_ratio", kind="dots").axes[0], "poisson").get_xdata()
    assert dots == pytest.approx(rows.sort_values(["n", "phi"])["value"].to_numpy())


def test_a_large_grid_is_drawn_factor_by_factor(fish):
    rows = fish.summary.query("method == 'poisson' and measure == 'se_ratio'")
    for panel, factor in zip(fish.plot("se_ratio", kind="factors").axes, ("n", "phi"), strict=True):
        assert drawn(panel, "poisson").get_ydata() == pytest.approx(rows.groupby(factor)["value"].mean())


def test_histograms_share_their_axis_and_can_be_standardised(fish):
    small, large = fish.plot_distribution(scenario={"phi": 0.25}, methods="poisson").axes
    assert small.get_xlim() == large.get_xlim()
    figure = fish.plot_distribution(scenario={"n": 30, "phi": 0.5}, standardised=True)
    for panel, spread in zip(figure.axes, (1, 0.5**0.5), strict=True):
        x, density = panel.lines[0].get_data()
        assert np.trapezoid(x**2 * density, x) ** 0.5 == pytest.approx(spread, rel=0.08)


def test_the_likelihoods_of_one_estimand_share_an_axis():
    study = FISH | {"factors": {"n": 6, "N": 10, "phi": 0.3}}
    panel, _ = simstudy.fit_data(study, pd.DataFrame({"y": [2, 3, 1, 4, 5, 3]})).plot().axes
    curves = [drawn(panel, f"likelihood of {name}") for name in ("binomial", "poisson")]
    assert [each.get_ydata().max() for each in curves] == pytest.approx([1, 1], abs=0.01)
    binomial, poisson = (np.trapezoid(each.get_ydata(), each.get_xdata()) for each in curves)
    assert poisson / binomial == pytest.approx(0.7**-0.5, rel=0.05)


def test_a_histogram_of_counts_has_one_bin_for_each_count(fish):
    contents = Contents(fish.folder)
    shape = Estimates(contents, "survival", [0]).histograms(1)
    counts = np.round(100 * (shape.edges[0][1:] + shape.edges[0][:-1]) / 2, 6)
    assert list(counts[:10]) == list(range(10))
    assert shape.heights[0][:10] / 100 == pytest.approx(stats.binom.pmf(range(10), 100, 0.05), abs=0.025)


def test_estimates_near_a_lattice_show_no_comb_and_two_spikes_are_no_lattice(tmp_path):
    generator = np.random.default_rng(8)
    counts = generator.binomial(500, 0.25, 20_000)
    near = (counts + generator.normal(0, 0.02, len(counts)) * (generator.random(len(counts)) < 0.4)) / 500
    columns = {"dose": np.repeat([1, 2], len(counts))}
    columns["estimate"] = np.r_[near, generator.normal(0.5, 0.4, len(counts)).clip(0, 1)]
    contents = Contents(summarised(columns, tmp_path, truth=0.25, by="dose").folder)
    sample = Estimates(contents, "estimate", [0])
    lattice, spiked = (sample.histograms(each).edges[0] for each in (0, 1))
    assert 500 * lattice % 1 == pytest.approx(0.5)
    assert len(spiked) > 30


def test_the_plots_of_standard_errors_hold_the_summary_and_the_replicates(fish):
    rows = fish.summary.query("method == 'poisson'").pivot(
        index="scenario", columns="measure", values="value"
    )
    (panel,) = fish.plot_standard_errors(methods="poisson").axes
    (points,) = (line for line in panel.lines if line.get_marker() == "s" and len(line.get_xdata()))
    assert points.get_xydata() == pytest.approx(rows[["empirical_se", "model_se"]].to_numpy())
    assert panel.get_xlim() == panel.get_ylim()

    binomial, poisson = fish.plot_se_against_estimate(scenario={"n": 30, "phi": 0.25}).axes
    for panel, variance in ((binomial, lambda p: p * (1 - p)), (poisson, lambda p: p)):
        estimate, se = panel.lines[0].get_data()
        assert len(estimate) == 1500
        assert se == pytest.approx(np.sqrt(variance(estimate) / 300))


def test_a_zip_plot_has_its_misses_on_top_in_their_true_share(fish):
    shapes, _ = zips(Estimates(Contents(fish.folder), "survival", [0]).rows(1, "truth"), 200)
    coverage = fish.summary.query("scenario == 2 and method == 'binomial' and measure == 'coverage'")[
        "value"
    ].item()
    assert list(shapes[0].misses) == list(shapes[0].centile > 100 * coverage)
    assert list(shapes[0].misses) == list((shapes[0].lower > 0.05) | (shapes[0].upper < 0.05))


def test_a_scenario_is_chosen_by_number_id_or_factors(fish):
    for choice in (5, np.int64(5), fish.manifest.scenarios[4].id, {"n": 30, "phi": 0.05}):
        assert fish.plot_zip(scenario=choice).texts[0].get_text() == "survival: n = 30, phi = 0.05"
    assert len(fish.plot_distribution(scenario={"n": 10}).axes) == 3
    assert len(fish.plot_qq(scenario=[1, 2]).axes) == 2


def test_names_stay_text_in_every_figure_whatever_the_users_settings(tmp_path):
    results = run(AWKWARD, tmp_path)
    names = [name for name in dir(results) if name.startswith("plot")]
    assert len(names) == 8
    for name in names:
        with mpl.rc_context({"text.usetex": True}):
            figure = getattr(results, name)()
        sink = io.StringIO()
        with mpl.rc_context({"svg.fonttype": "none"}):
            figure.savefig(sink, format="svg")
        assert all(
            text.replace("<", "&lt;").replace(">", "&gt;") in sink.getvalue() for text in (METHOD, ESTIMAND)
        )
    assert figure._repr_png_()[0].startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda results: results.plot("covrage"), 'Did you mean "coverage"'),
        (lambda results: results.plot(estimand="survivl"), 'Did you mean "survival"'),
        (lambda results: results.plot(methods=["Poisson"]), 'Did you mean "poisson"'),
        (lambda results: results.plot(x="size"), "Choose from: n, phi"),
        (lambda results: results.plot(kind="pie"), "Choose from: lines"),
        (lambda results: results.plot_power(), "no method has rejection for survival"),
        (lambda results: results.plot_zip(scenario=7), "numbered from 1 to 6"),
        (lambda results: results.plot_zip(scenario={"n": 10}), "3 match"),
        (lambda results: results.plot_agreement(methods="poisson"), "two methods"),
    ],
)
def test_a_wrong_request_says_what_is_wrong(fish, call, message):
    with pytest.raises(simstudy.InputError, match=message):
        call(fish)


def test_the_tables_have_the_factors_and_the_studys_order(fish):
    assert list(fish.estimates["method"][:4]) == ["binomial", "poisson"] * 2
    assert list(fish.estimates["replicate"][:4]) == [1, 1, 2, 2]
    assert all({"n", "phi"} <= set(table) for table in (fish.estimates, fish.comparisons, fish.common))
    assert fish.common.empty
    table = fish.comparison_table()
    assert {row[table.head.index("Bias difference")].text for row in table.rows} == {"0"}
    assert "Fish" in fish._repr_html_()
    assert "With poisson, the interval covers" in fish._repr_html_()


def test_an_unfinished_folder_says_so(tmp_path):
    run(normal_study(), tmp_path)
    manifest = tmp_path / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"complete": False}))
    with pytest.raises(simstudy.InputError, match="not finished"):
        simstudy.load(tmp_path)
    assert "not finished" in repr(simstudy.Results(tmp_path))


def test_results_never_show_a_later_runs_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = run(normal_study(), "out"), run(normal_study(), "out", seed=5)
    monkeypatch.chdir(tmp_path.parent)
    assert len(second.estimates) == 200
    with pytest.raises(simstudy.InputError, match="a later run has changed this folder"):
        first.table()


def test_a_damaged_replicate_is_refused_rather_than_read(tmp_path):
    value = run(normal_study(), tmp_path).estimates["estimate"][7]
    (piece,) = (tmp_path / "replicates").glob("*.parquet")
    piece.write_bytes(piece.read_bytes().replace(value.tobytes(), (value + 1).tobytes()))
    with pytest.raises(simstudy.InputError, match="damaged"):
        simstudy.load(tmp_path).estimates.head()
