"""The names that R and everyday speech have for models, each with our keys for it."""

import re
from dataclasses import replace

from simstudy.design.surv import split_arguments
from simstudy.families.links import LINKS
from simstudy.families.registry import FAMILIES
from simstudy.methods.options import Options, as_choice
from simstudy.methods.r_estimates import first_coefficient
from simstudy.methods.r_rewriting import is_same, keys_in, looked_up, rewrite
from simstudy.methods.registry import KINDS

_LM = "family: normal; estimator: ols"
# R's functions and families, and the everyday names of models, in lower case and without . _ or -.
_MODELS = {
    "lm aov anova ancova ols linear linearregression regression gaussian glm iv ivreg tsls 2sls": _LM,
    "lmer lme lmm mixed mixedmodel": "family: normal",
    "logistic logit logisticregression glmer glmm": "family: binomial",
    "probit": "family: binomial; link: probit",
    "logistf firth": "family: binomial; estimator: firth",
    "quasibinomial": "= family: binomial; estimator: quasi",
    "quasipoisson": "= family: poisson; estimator: quasi",
    "glmnb negbin nbinom nbinom2 negbinomial nb": "= family: negative_binomial",
    "zeroinfl zip": "= family: zero_inflated_poisson",
    "zinb": "= family: zero_inflated_negative_binomial",
    "polr clm": "family: ordinal",
    "multinom": "family: categorical",
    "survreg": "family: weibull",
    "gee geeglm": "family: normal; estimator: gee",
    "coxph": "= procedure: cox",
    "survfit km kaplanmeier": "= procedure: kaplan_meier",
    "survdiff logrank": "= procedure: log_rank",
    "t ttest": "procedure: t_test",
    "student studentt studentttest": "= procedure: t_test",
    "welchttest": "= procedure: welch",
    "wilcox wilcoxtest mannwhitney mannwhitneyu": "= procedure: wilcoxon",
    "kruskal kruskaltest": "= procedure: kruskal_wallis",
    "chisq chisqtest chisquared proptest": "procedure: chi_square",
    "proportion prop oneproportion": "family: bernoulli",
    "wilson": "family: bernoulli; interval: wilson",
    "binomtest clopperpearson": "family: bernoulli; interval: clopper_pearson",
    "fishertest fisherexact": "= procedure: fisher",
    "cor cortest correlation": "procedure: pearson",
    "shapirotest shapirowilk": "= procedure: shapiro",
    "rma rmauni meta metagen metafor": "= procedure: meta_analysis; variance: COLUMN",
}
_TWO_STAGES = ("iv", "ivreg", "tsls", "2sls")
_MAY_ESTIMATE = ("t_test", "welch", "pearson", "spearman")
_SPEARMAN = r"(method|type)\W+[Ss](p\w*)?\b"  # R takes the first letters for the word
# Arguments with which one of R's functions is a method that we lack.
_ABSENT = {
    "cor cortest correlation": (r"(method|type)\W+[Kk](e\w*)?\b", "Kendall's tau"),
    "survreg": (r"dist\W+(?!weib)\w", "survreg with this dist"),
    "survdiff": (r"rho\W+0*\.?0*[1-9]", "a weighted log-rank test"),
}
_NOT_WITH_OLS = {"link", "random", "correlation", "hold", "sd"}
# Keys under which people name a model. The first two are ours.
NAMING = ("family", "procedure", "model", "method", "type", "analysis", "fit", "test", "function")


def read_model_name(options: Options, key: str) -> None:
    """As in `family: gaussian`, `model: lm(y ~ x)` and `family: binomial(link="probit")`."""
    given, text = options.given, options.given[key].strip()
    if key == "test" and given.keys() & NAMING[:2]:
        if "." in text and model_keys(as_choice(text)):  # as in cor.test, beside method: spearman
            rewrite(options, key, {})
        return
    if not (call := re.fullmatch(r"(?:\w+::)?([\w. -]+?)\s*(?:\((.*)\))?", text)):
        if key in NAMING[2:] and "~" in text:
            rewrite(options, key, {"formula": text})
        return
    name = as_choice(call[1])
    if key == "procedure" and name in ("paired_t", "paired_t_test", "paired_ttest"):
        remark = ", and test the differences, as in formula: I(after - before) ~ 1"
        rewrite(options, key, {"procedure": "t_test"}, remark)
        return
    if not (keys := model_keys(name)) or (keys.get(key) == name and call[2] is None):
        return
    if absent := _not_built_in(name, f"{text} {given}"):
        options.problems.overrule(
            options.place(key), f"{absent} is not built in. Write it yourself, as in function: fit.R:name"
        )
    lost = []
    for argument in filter(None, split_arguments(call[2] or "")):
        word, _, value = argument.partition("=") if re.match(r"[\w. ]+=", argument) else ("", "", argument)
        word, value = word.strip(), value.strip(" \"'")
        if "~" in argument:
            keys["formula"] = argument
        elif word == "link" or (not word and as_choice(value) in LINKS):
            keys["link"] = value
        elif word == "family" or (not word and model_keys(as_choice(value.partition("(")[0])).get("family")):
            keys |= _family_and_link(value)
        elif word not in ("data", "var.equal") and value != "spearman":
            lost.append(argument)
    if call[1] == "Gamma" and call[2] == "":
        keys |= _family_and_link(text)
    if name == "t.test" and re.search(r"(var.equal|equal_var)\W*T", f"{text} {given}"):
        keys = {**keys, "procedure": "t_test"}
    if _listed(name) == "procedure: pearson" and re.search(_SPEARMAN, f"{text} {given}"):
        keys = {**keys, "procedure": "spearman"}
    if name == "prop.test" and re.search(r"~ *1 *$", str(given.get("formula"))):
        keys = {"family": "bernoulli", "interval": "wilson"}
    whole = keys | {other: value for other, value in given.items() if other != key}
    if keys.get("estimator") == "ols" and (
        whole["family"] != "normal" or "|" in str(whole.get("formula")) or whole.keys() & _NOT_WITH_OLS
    ):
        del keys["estimator"]
    remark = ". The t distribution is for drawing only" if (key, name) == ("family", "t") else ""
    estimands = options.context.estimands
    only_tests = whole.get("procedure") in _MAY_ESTIMATE and (key == "procedure" or "procedure" not in given)
    if only_tests and len(estimands) == 1 and "estimates" not in given:
        estimate = first_coefficient(replace(options, given=whole))
        remark = (
            f'. That only tests. To estimate too, add "estimates: {{{next(iter(estimands))}: {estimate}}}"'
        )
    if name == "survreg":
        remark = ". Its coefficients are log hazard ratios. One of survreg's is -coef.NAME / fit.shape"
    if name in _TWO_STAGES and "instruments" not in given and "|" not in str(whole.get("formula")):
        remark = ". List the instruments too, as in instruments: ~ z"
    if lost:
        remark = f". That does not cover {', '.join(lost)}{remark}"
    exact = is_same(_listed(name))
    defaults = bool(_listed(name)) and not exact
    rewrite(options, key, keys, remark, same=key in keys and not call[2] and exact, defaults=defaults)
    if call[2] and "family" in keys:
        read_model_name(options, "family")  # which the call may have given in R's words


def _family_and_link(text: str) -> dict[str, str]:
    """Of R's `binomial(link="probit")`. The default link of its `Gamma` is not ours."""
    name, _, inside = text.partition("(")
    link = re.sub(r"link\s*=|\W", "", inside) or ("inverse" if name.strip() == "Gamma" else "")
    return {"family": as_choice(name)} | ({"link": link} if link else {})


def _not_built_in(name: str, typed: str) -> str | None:
    for names, (argument, what) in _ABSENT.items():
        if re.sub("[._]", "", name) in names.split() and re.search(argument, typed):
            return what
    return None


def model_keys(name: str) -> dict[str, str]:
    if name.replace(".", "_") in FAMILIES:
        return {"family": name.replace(".", "_")}
    if name == "t.test":  # which is not our t_test
        return {"procedure": "welch"}
    if any(kind.key == "procedure" and name in kind.names for kind in KINDS):
        return {"procedure": name}
    return keys_in(found) if (found := _listed(name)) else {}


def _listed(name: str) -> str | None:
    return looked_up(_MODELS, re.sub("[._]", "", name))
