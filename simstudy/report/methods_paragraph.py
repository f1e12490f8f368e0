"""A draft of a paper's account of the study."""

from collections.abc import Mapping

from simstudy.plan.description import Description
from simstudy.report.contents import Contents
from simstudy.report.describe import (
    brief,
    data_rows,
    factor_rows,
    is_only_tested,
    measures_used,
    tested_text,
    truth_text,
)
from simstudy.report.tables import replicates_text
from simstudy.report.words import REJECTIONS, counted, in_sentence, nominal, plain, series


def _design(contents: Contents) -> list[str]:
    study, rows, varied = contents.study, factor_rows(contents), [each.name for each in contents.factors]
    count, sentences = len(contents.scenarios), []
    if varied:
        levels = series([f"{name} ({rows[name]})" for name in varied])
        sentences.append(f"We varied {levels}, in {counted(count, 'scenario')}.")
    if held := [f"{name} = {value}" for name, value in rows.items() if name not in varied]:
        sentences.append(f"We set {series(held, 30)}.")
    if "exclude" in study:
        sentences.append(f"Scenarios where {brief(study['exclude'])} were left out.")
    sentences += [f"{title} {'; '.join(lines)}." for title, lines in data_rows(contents).items()]
    if test := study.get("test_data"):
        sentences.append(f"Each replicate had {brief(test['n'])} fresh rows as test data.")
    rule = study.get("replicates")
    size = f"{'Each scenario' if count > 1 else 'The study'} had {replicates_text(contents)}"
    if isinstance(rule, Mapping):
        targets = series([f"{plain(value)} for {in_sentence(name)}" for name, value in rule["mcse"].items()])
        unmet = sum(bool(each.unmet) for each in contents.scenarios)
        size += f", aiming at Monte Carlo standard errors of at most {targets}"
        if unmet:
            size += f", which {counted(unmet, 'scenario')} did not reach"
    return [*sentences, f"{size}."]


def _method_sentences(descriptions: Mapping[str, Description], name: str) -> list[str]:
    """The estimates are given where they differ between methods, for nothing else may tell those apart."""
    own = descriptions[name]
    differing = [
        f"{estimand} as {brief(text)}"
        for estimand, text in own.estimates.items()
        if any(other.estimates.get(estimand, text) != text for other in descriptions.values())
    ]
    estimated = [f"It estimated {series(differing)}."] if differing else []
    if own.before:
        opening = [f"The method {name} first prepared the data.", *own.before, f"It then used {own.text}."]
    else:
        opening = [f"The method {name} used {own.text}."]
    return [*opening, *estimated, *own.after]


def _estimands(contents: Contents) -> list[str]:
    truths = {name: truth_text(contents, name) for name in contents.estimands}
    for name, text in truths.items():
        if text and (tested := tested_text(contents, name)):
            truths[name] += f", {tested}"
    estimands = [
        f"{name} (true value {text})" if text else name
        for name, text in truths.items()
        if not is_only_tested(contents, name) and name not in contents.outcomes
    ]
    sentences = []
    if estimands:
        sentences.append(
            f"The {'estimands were' if estimands[1:] else 'estimand was'} {series(estimands, 30)}."
        )
    if contents.outcomes:
        sentences.append(f"We recorded {series(contents.outcomes, 30)} in each replicate.")
    return sentences


def _methods(contents: Contents) -> list[str]:
    manifest, names = contents.manifest, contents.methods
    if not manifest.is_simulated:
        return [f"The {'methods were' if names[1:] else 'method was'} {series(names, 50)}."]
    sentences = [each for name in names for each in _method_sentences(manifest.descriptions, name)]
    return [f"Every data set was analysed by {len(names)} methods.", *sentences] if names[1:] else sentences


def _measures(contents: Contents) -> list[str]:
    level = contents.manifest.level
    names = {
        "se_ratio": "the ratio of the model SE to the empirical SE",
        "coverage": f"coverage of {nominal(level)} intervals",
    } | {name: f"{name} = {text}" for name, text in contents.own_measures.items()}
    names |= {name: f"the {in_sentence(name)} at the {nominal(1 - level)} level" for name in REJECTIONS}
    measures = [names.get(name, in_sentence(name)) for name in measures_used(contents)]
    return [f"We report {series(measures)}, with Monte Carlo standard errors."] if measures else []


def _failures(contents: Contents) -> list[str]:
    failed, boundary, infinite = (
        contents.fits.having(f"{name}_rate").sum() for name in ("failure", "boundary", "infinite")
    )
    fell_back = contents.fits.fell_back.sum()
    count = f"{failed + fell_back:,}" if failed or fell_back else "none"
    sentences = [f"Of {counted(contents.fits.total.sum(), 'fit')}, {count} failed."]
    if fell_back:
        sentences.append(f"In {fell_back:,} of those the method's fallback stood in, and its results count.")
    if failed:
        sentences.append(f"A method's measures leave out its {'other ' if fell_back else ''}failed fits.")
    if boundary:
        sentences.append(f"We kept {counted(boundary, 'fit')} on a boundary of the parameter space.")
    if infinite:
        sentences.append(
            f"Infinite estimates, from {counted(infinite, 'fit')}, were left out of means and variances only."
        )
    return sentences


def _software(contents: Contents) -> list[str]:
    software = f"simstudy {contents.manifest.versions.get('simstudy', '')}"
    if contents.manifest.is_simulated:
        return [f"The study was run with {software}, with seed {contents.manifest.seed}."]
    return [f"The estimates were summarised with {software}."]


def methods_paragraph(contents: Contents) -> str:
    parts = _design, _estimands, _methods, _measures, _failures, _software
    return " ".join(sentence for part in parts for sentence in part(contents))
