"""A results folder, as Python sees it."""

import os
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from simstudy.errors import InputError
from simstudy.report import choices, tables
from simstudy.report.aim import planned_measure
from simstudy.report.choices import Names, ScenarioChoice, Scenarios
from simstudy.report.contents import Contents
from simstudy.report.findings import findings
from simstudy.report.findings.answer import answer
from simstudy.report.lead import lead
from simstudy.report.markup import Table
from simstudy.report.methods_paragraph import methods_paragraph
from simstudy.report.sample_sizes import size_factor
from simstudy.report.terminal.summary import excerpt, summary_text
from simstudy.store.folder import Folder
from simstudy.store.manifest import Manifest, read_manifest
from simstudy.store.tables import COMMON, COMPARISONS, SUMMARY, read_result, with_factors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from simstudy.report.plots.estimates import Estimates


def _require_finished(path: Path, manifest: Manifest) -> None:
    if not manifest.complete:
        advice = "If it has stopped, run it again: only what is missing is computed"
        if manifest.command:
            advice += f" ({manifest.command})"
        raise InputError(f"{path}: this run is not finished. {advice}")


class Results:
    """The results of a study: its tables, its findings and its plots.

    Where an estimand may be named, the default is the first. A scenario is given by its number, its id, or
    its factors' values, as in {"n": 30}; the default is the one that the report features. matplotlib is
    imported by the first plot.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.manifest = path, read_manifest(path)
        self._place = path.absolute()  # the working directory may change before anything is read

    @cached_property
    def _opened(self) -> Contents:
        _require_finished(self.path, self.manifest)
        return Contents(Folder(self._place, self.manifest))

    @property
    def _contents(self) -> Contents:
        """Tables are read late, so the folder must still hold the same run."""
        if read_manifest(self._place) != self.manifest:
            raise InputError(
                f"{self.path}: a later run has changed this folder. Load it again, or give each run a "
                "folder of its own with out="
            )
        return self._opened

    @property
    def folder(self) -> Folder:
        """The stored replicates."""
        return self._contents.folder

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row for each scenario, method, estimand and measure."""
        return read_result(self.folder.path, SUMMARY, self.manifest)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Differences between methods on the same replicates, with paired Monte Carlo SEs."""
        return read_result(self.folder.path, COMPARISONS, self.manifest)

    @cached_property
    def common(self) -> pd.DataFrame:
        """The summary on the replicates where every method succeeded, for the scenarios with failures."""
        return read_result(self.folder.path, COMMON, self.manifest)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """One row for each scenario, replicate, method and estimand."""
        table = self.folder.table().to_pandas()
        order = {name: position for position, name in enumerate(self.manifest.methods)}
        table = table.sort_values(
            ["scenario", "replicate", "method"],
            key=lambda column: column.map(order) if column.name == "method" else column,
        )
        return with_factors(table, self.manifest)

    @property
    def answer(self) -> list[str]:
        """The sentences that the report opens with, which weigh the methods over all the scenarios."""
        contents = self._contents
        return list(map(str, answer(contents, *lead(contents, findings(contents)))))

    @property
    def findings(self) -> list[str]:
        """The report's findings, the weightiest first."""
        return list(map(str, findings(self._contents)))

    @property
    def methods_paragraph(self) -> str:
        """A draft of a paper's account of the study."""
        return methods_paragraph(self._contents)

    def table(self, estimand: str | None = None, measures: Names | None = None) -> Table:
        """Measures by scenario and method. It shows in a notebook, and has `.markdown()` and `.latex()`."""
        contents = self._contents
        chosen = None if measures is None else choices.measures(contents, measures)
        estimand = choices.estimand(contents, estimand, *(chosen or ())[:1])
        return tables.performance_table(contents, estimand, chosen)

    def comparison_table(self, estimand: str | None = None) -> Table:
        """The differences between methods, in the form of `table`."""
        return tables.comparison_table(self._contents, choices.estimand(self._contents, estimand))

    def plot(
        self,
        measure: str = "bias",
        estimand: str | None = None,
        *,
        methods: Names | None = None,
        x: str | None = None,
        kind: str | None = None,
    ) -> "Figure":
        """A measure against the factor `x`. `kind` is lines, dots, factors, nested_loop or heat_map."""
        choices.measures(self._contents, measure)
        return self._plot(measure, choices.estimand(self._contents, estimand, measure), methods, x, kind)

    def _plot(
        self, measure: str, estimand: str, methods: Names | None, x: str | None, kind: str | None = None
    ) -> "Figure":
        from simstudy.report.plots.measure_view import MeasureView
        from simstudy.report.plots.selection import KINDS, measure_plot

        choices.checked("kind", kind or KINDS, KINDS)
        contents = self._contents
        view = MeasureView(contents, estimand, measure, choices.methods(contents, methods, estimand, measure))
        return measure_plot(view, choices.factor(contents, x), kind).figure

    def plot_power(
        self, estimand: str | None = None, *, methods: Names | None = None, x: str | None = None
    ) -> "Figure":
        """Power against the sample size, with the size that reaches 80%. Against any other factor, or where
        the size is fixed, it is the whole rejection rate.
        """
        estimand, size = choices.estimand(self._contents, estimand, "rejection"), size_factor(self._contents)
        measure = planned_measure(self._contents, estimand)
        powered = size and x in (None, size.name) and self._contents.has(estimand, measure)
        return self._plot(measure if powered else "rejection", estimand, methods, x)

    def plot_standard_errors(self, estimand: str | None = None, *, methods: Names | None = None) -> "Figure":
        """The model SE against the empirical SE, with a point for each scenario."""
        from simstudy.report.plots.measures import standard_error_plot

        estimand = choices.estimand(contents := self._contents, estimand, "se_ratio")
        chosen = choices.methods(contents, methods, estimand, "se_ratio")
        return standard_error_plot(contents, estimand, chosen).figure

    def plot_distribution(
        self,
        estimand: str | None = None,
        *,
        scenario: Scenarios | None = None,
        methods: Names | None = None,
        standardised: bool = False,
    ) -> "Figure":
        """Histograms of the estimates in some scenarios, or if `standardised` of (estimate − truth)/SE."""
        from simstudy.report.plots.replicates import distribution_plot

        return distribution_plot(*self._estimates(estimand, methods, scenario), standard=standardised).figure

    def plot_qq(
        self, estimand: str | None = None, *, scenario: Scenarios | None = None, methods: Names | None = None
    ) -> "Figure":
        """Normal Q-Q plots of the estimates in some scenarios."""
        from simstudy.report.plots.replicates import qq_plot

        return qq_plot(*self._estimates(estimand, methods, scenario)).figure

    def plot_zip(
        self,
        estimand: str | None = None,
        *,
        scenario: ScenarioChoice | None = None,
        methods: Names | None = None,
    ) -> "Figure":
        """One scenario's intervals, sorted by how nearly they miss the truth."""
        from simstudy.report.plots.replicates import zip_plot

        return zip_plot(*self._single(estimand, methods, scenario)).figure

    def plot_se_against_estimate(
        self,
        estimand: str | None = None,
        *,
        scenario: ScenarioChoice | None = None,
        methods: Names | None = None,
    ) -> "Figure":
        """Each replicate's SE against its estimate, in one scenario."""
        from simstudy.report.plots.replicates import se_plot

        return se_plot(*self._single(estimand, methods, scenario)).figure

    def plot_agreement(
        self,
        estimand: str | None = None,
        *,
        scenario: ScenarioChoice | None = None,
        methods: Names | None = None,
    ) -> "Figure":
        """Method against method, on the same data sets of one scenario."""
        from simstudy.report.plots.replicates import agreement_plot

        return agreement_plot(*self._single(estimand, methods, scenario)).figure

    def _estimates(
        self, name: str | None, methods: Names | None, choice: Scenarios | None
    ) -> "tuple[Estimates, list[int]]":
        from simstudy.report.plots.estimates import Estimates
        from simstudy.report.plots.selection import featured

        estimand = choices.estimand(contents := self._contents, name, "mean")
        stored = Estimates(contents, estimand, choices.methods(contents, methods, estimand, "failure_rate"))
        scenarios = [] if choice is None else choices.scenarios(contents, choice)
        return stored, scenarios or [featured(contents, findings(contents), estimand)]

    def _single(
        self, name: str | None, methods: Names | None, choice: ScenarioChoice | None
    ) -> "tuple[Estimates, int]":
        stored, scenarios = self._estimates(name, methods, choice)
        if len(scenarios) > 1:
            raise InputError(
                f"this plot shows one scenario, but {len(scenarios)} match. Name more of the factors"
            )
        return stored, scenarios[0]

    def __repr__(self) -> str:
        try:
            return summary_text(self._contents)
        except InputError as error:
            return f"<Results: {error}>"

    def _repr_html_(self) -> str:
        try:
            contents = self._contents
            (estimands, scenarios, cut), found = excerpt(contents), findings(contents)
        except InputError as error:
            return f"<p>{escape(str(error))}</p>"
        first = answer(contents, *lead(contents, found))
        first += [each for index, each in enumerate(found) if index < 6 or each.topic == "Failures"]
        items = "".join(f"<li>{escape(str(each))}</li>" for each in first)
        shown = "".join(
            tables.performance_table(contents, each, None, scenarios).html() for each in estimands
        )
        # The classes keep a notebook from reading a $ as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><h3>{escape(self.manifest.title)}</h3>'
            f"<ul>{items}</ul>{shown}<p>{cut}</p></div>"
        )


def load(folder: str | os.PathLike[str]) -> Results:
    """Open a finished results folder. This runs no code from it."""
    results = Results(Path(folder))
    _require_finished(results.path, results.manifest)
    return results
