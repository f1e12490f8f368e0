"""The keys that any fitted thing takes: estimates, se, df, interval, test and tests."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from simstudy.design.formula import Formula, parse_formula
from simstudy.errors import InputError, at, unknown
from simstudy.expressions import BUILT_IN_NAMES, Call, Expression, Name, names
from simstudy.expressions.evaluate import has_reduction
from simstudy.expressions.groups import refuse_arithmetic
from simstudy.expressions.parse import NAME
from simstudy.inference.few_clusters import CORRECTED
from simstudy.inference.scale import log_scale_of
from simstudy.inference.settings import USUAL_DF, Inference, tests_zero
from simstudy.methods.options import Options, as_choice
from simstudy.methods.prediction_scores import scores_among
from simstudy.plan.expressions import to_expression

SANDWICHES = ("hc0", "hc1", "hc2", "hc3", "cluster(COLUMN)", "stacked", "stacked(COLUMN)")
FEW_CLUSTERS = ("cr0(COLUMN)", "cr2(COLUMN)", "cr3(COLUMN)")
# These take the likelihood to be right, and the rest of the data as given.
_BY_LIKELIHOOD = ("profile", "lr", "score")
_COMBINATIONS = re.compile(rf"(?:{NAME})(?:\s*:\s*(?:{NAME}))*")


@dataclass(frozen=True)
class Offer:
    """The choices that a kind has for each key, the default first.

    `df` is its default, or `cr2_df` under that se, and `df_rules` are its own. `nested` is the default test
    for `tests`, or None if it has none. `objection` says why a choice makes no sense beside the
    others, if it does not.
    """

    se: tuple[str, ...] = ("model",)
    interval: tuple[str, ...] = ("wald", "t")
    test: tuple[str, ...] = ("wald",)
    df: str | None = None
    df_rules: tuple[str, ...] = ()
    nested: str | None = None
    objection: Callable[[Inference, str], str | None] = lambda inference, choice: None
    cr2_df: str | None = "satterthwaite"

    def under(self, se: str) -> "Offer":
        """A sandwich has degrees of freedom of its own, in place of those of the model's rules."""
        if se == "model":
            return self
        df = USUAL_DF if self.df in self.df_rules else self.df
        rules = ("satterthwaite",) if se in CORRECTED else ()
        return replace(self, df=self.cr2_df if se == "cr2" else df, df_rules=rules)


def read_inference(
    options: Options, offer: Offer, formula: Formula | None, given: Iterable[Expression]
) -> Inference:
    """`given` is what the model conditions on: its covariates, offsets and the like."""
    se, clusters = _standard_error(options, offer)
    interval = options.choice("interval", [*offer.interval, "bootstrap"], offer.interval[0])
    test = options.choice("test", offer.test, offer.test[0])
    estimates = options.expressions(options.get("estimates", {}), "estimates")
    scores = scores_among(estimates, options.context.outcomes if formula else ())
    inference = Inference(
        {name: each for name, each in estimates.items() if name not in scores},
        se,
        clusters,
        interval,
        _degrees(options, offer.under(se), interval),
        test,
        _nested_formulas(options, formula) if formula and offer.nested else {},
        test if "test" in options or se != "model" else offer.nested or test,
        frozenset([*names(*given), *options.context.values, *BUILT_IN_NAMES]),
        options.after_steps,
        scores,
        "stacked" in offer.se,
        resampled=options.resampled,
    )
    if interval in ("wald", "t") and "interval" in options:
        inference = replace(
            inference, own_scale=any(log_scale_of(e.root) for e in inference.estimates.values())
        )
    if inference.df is not None and "interval" not in options and interval == "wald":
        inference = replace(inference, interval="t")
    for key, choices in (("se", offer.se), ("interval", offer.interval), ("test", offer.test)):
        if key == "se" and not needs_se(options):
            continue
        if objection := _objection(inference, offer, chosen := getattr(inference, key), key in options):
            others = [each for each in choices if not _objection(inference, offer, each, True)]
            if key != "test":
                others.append("bootstrap")
            options.refuse(key, f"{chosen} {objection}. Here you can choose from: {', '.join(others)}")
    if options.context.simulating:
        _refuse_idle_keys(options, inference)
    return inference


def _objection(inference: Inference, offer: Offer, choice: str, stated: bool) -> str | None:
    estimates = inference.estimates.values()
    if choice in _BY_LIKELIHOOD and inference.is_robust:
        return "takes the likelihood to be right, which a robust se does not"
    if choice in (*_BY_LIKELIHOOD, "wald_link") or (choice == "model" and stated):
        for each in filter(inference.includes_averaging, estimates):
            return f'takes the data in "{each.text}" as constants, though they vary from sample to sample'
    if choice == "model" and inference.after_steps and not stated:
        return "takes the fitted steps as known, so it is no default: state se"
    word = choice.partition("(")[0]
    is_se = stated and word in (each.partition("(")[0] for each in ("model", *SANDWICHES, *FEW_CLUSTERS))
    if is_se or choice in _BY_LIKELIHOOD:
        asked = replace(inference, se=word) if is_se else inference
        for obstacle in filter(None, map(asked.without_formula, estimates)):
            return f"has no formula for {obstacle}, for which there is se: bootstrap"
    return offer.objection(inference, choice)


def _refuse_idle_keys(options: Options, inference: Inference) -> None:
    """Those that could change no result."""
    if inference.scores and not (inference.estimates or inference.tests):
        by_bootstrap = {"se": options.resampled, "interval": options.percentiles}
        written = {key for key in ("se", "df", "interval", "test") if key in options or by_bootstrap.get(key)}
        for key in sorted(written.difference(options.from_factors, options.defaulted)):
            options.refuse(
                key, "this method only scores its fit, so it has no standard error, interval or test"
            )
    stated = {key for key in ("interval", "test") if key in options and key not in options.from_factors}
    if (
        "interval" in stated
        and not inference.estimates
        and inference.tests
        and inference.interval not in ("wald", "t")
    ):
        options.refuse("interval", "this method has only tests, so no interval")
    tested = [
        name
        for name, each in inference.estimates.items()
        if options.context.estimands.get(name, True) or tests_zero(each.root)
    ]
    if "test" in stated and inference.estimates and not (tested or inference.tests):
        name = next(iter(inference.estimates))
        options.refuse(
            "test",
            f"nothing is tested. Give the value to test under estimands, as {name}: {{truth: ..., h0: ...}}",
        )


def _standard_error(options: Options, offer: Offer) -> tuple[str, tuple[Expression, ...]]:
    default = (
        "stacked" if options.after_steps and not options.resampled and "stacked" in offer.se else offer.se[0]
    )
    text = str(options.get("se", default))
    match = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text)
    word = as_choice(match[1] if match else text)
    if (f"{word}(COLUMN)" if match else word) not in offer.se:
        options.refuse("se", unknown("se", text, [*offer.se, "bootstrap"]))
        return default.partition("(")[0], ()
    clusters = read_clusters(options, "se", match[2]) if match else ()
    if word in CORRECTED and len(clusters) > 1:
        options.refuse(
            "se", f"{word} has one way of clustering. For two, write cluster({match and match[2]})"
        )
    return word, clusters


def needs_se(options: Options) -> bool:
    """Not a step, nor a method whose SE is the bootstrap's, nor one that only scores its fit."""
    if options.resampled or not options.inferring:
        return False
    with suppress(InputError):  # which is noted where the estimates are read
        written = options.given.get("estimates", {}) if "formula" in options else {}
        estimates = {name: to_expression(str(each), "") for name, each in written.items()}
        if estimates and "tests" not in options:
            return len(scores_among(estimates, options.context.outcomes)) < len(estimates)
    return True


def read_weights(options: Options) -> Expression | None:
    """Only the user knows whether they are precisions or sampling weights, which need different SEs."""
    if "weights" in options and needs_se(options) and not ("se" in options or options.after_steps):
        options.refuse(
            "weights",
            "add se: model if the weights are precisions, as in R's lm, or se: hc0 for sampling weights",
        )
    return options.expression("weights")


def read_clusters(options: Options, key: str, text: str) -> tuple[Expression, ...]:
    """One way of clustering, as `firm` or `firm:year`, or two that cross, as `firm + year`."""
    place, ways = options.place(key), [way.strip() for way in text.split("+")]
    with options.problems.noting():
        if all(map(_COMBINATIONS.fullmatch, ways)):
            if len(ways) > 2 or len(set(ways)) < len(ways):
                raise InputError(f"{place}: rows can be clustered in one way, or in two different ways")
            parts = [[to_expression(name.strip(), place) for name in re.findall(NAME, way)] for way in ways]
            found = tuple(map(combinations, parts))
        else:
            found = (to_expression(text, place),)
        for each in found:
            with at(place):
                refuse_arithmetic(each.root, set(names(each)).difference(options.context.values))
                if isinstance(each.root, Name) and each.root.name in options.context.values:
                    raise InputError(f"{each.text} is a factor or a constant, and not a column of groups")
        return found
    return ()


def combinations(columns: list[Expression]) -> Expression:
    if len(columns) == 1:
        return columns[0]
    root = Call("interaction", tuple(each.root for each in columns))
    return Expression(root, ":".join(each.text for each in columns), columns[0].place)


def _degrees(options: Options, offer: Offer, interval: str) -> str | Expression | None:
    if "df" not in options:
        options.get("df")
        normal = interval == "wald" and ("interval" in options or offer.df is None)
        return None if normal else offer.df or (USUAL_DF if interval == "t" else None)
    if "interval" in options and interval not in ("t", "wald_link"):
        options.refuse("df", f"interval: {interval} takes no df. Use interval: t, or leave one of them out")
    word = as_choice(str(options.get("df")))
    if word in ("residual", *offer.df_rules):
        return word
    if word in ("satterthwaite", "kenward_roger"):
        choices = ", ".join(["residual", *offer.df_rules])
        options.refuse(
            "df", f"{word} does not apply to this method and se. Choose from: {choices}, or an expression"
        )
        return None
    expression = options.expression("df")
    if (
        expression
        and not has_reduction(expression)
        and not set(names(expression)) <= {*options.context.values, *BUILT_IN_NAMES}
    ):
        options.refuse(
            "df", unknown("df", expression.text, ["residual", *offer.df_rules, *options.context.values])
        )
        return None
    return expression


def _nested_formulas(options: Options, full: Formula) -> dict[str, Formula]:
    tests = {}
    for name, text in options.get("tests", {}).items():
        with options.problems.noting():
            tests[name] = _nested(text, options.place("tests", name), full)
    return tests


def _nested(text: str, place: str, full: Formula) -> Formula:
    reduced = parse_formula(text, place, random=bool(full.random))
    terms, all_terms = ({frozenset(term) for term in each.terms} for each in (reduced, full))
    smaller = terms < all_terms or (terms == all_terms and reduced.random != full.random)
    if reduced.response not in (None, full.response) or not smaller:
        raise InputError(f'{place}: "{text}" must be "{full.text}" with some of its terms left out')
    if not set(reduced.offsets) <= set(full.offsets):
        raise InputError(
            f"{place}: a nested formula keeps the method's offset, and can have no other. To test a "
            "coefficient against a value other than 0, give its estimand an h0"
        )
    return replace(reduced, response=full.response, offsets=full.offsets)
