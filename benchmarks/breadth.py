"""Every model, standard error, interval and test, at three sizes and two widths, beside a peer.

A cell is the CPU time of one fit in a long run on one core, drawing left out, and in brackets our speed
over that of the peer in a loop on the same data sets. Words on the command line choose rows.
"""

import sys
import time
import warnings
from dataclasses import dataclass

import numpy as np
import statsmodels.api as sm
from scipy import optimize, stats
from statsmodels.stats.meta_analysis import combine_effects
from statsmodels.stats.proportion import proportion_confint
from threadpoolctl import threadpool_limits
from timing import row, table

from simstudy.draw.datasets import draw
from simstudy.draw.seeds import Block, block_size, stream
from simstudy.draw.truths import null_values
from simstudy.methods.apply import apply_method
from simstudy.methods.request import Request
from simstudy.numerics.compiled import after_rows
from simstudy.study.build import make_plan

SHAPES = [(20, 2), (200, 2), (200, 20), (20_000, 2), (20_000, 20)]  # 20 rows cannot carry 20 covariates
RESAMPLES = 199
F = sm.families


@dataclass
class Case:
    response: str
    method: dict
    peer: object = None
    estimate: str | None = "coef.x0"
    covariates: bool = True
    share: int = 1  # a slow case takes this fraction of a block


def logit(y, x, **options):
    return sm.Logit(y, x, **options).fit(disp=0)


def profile(y, x):
    full, rest = logit(y, x), np.delete(x, 1, axis=1)

    def excess(slope):
        return 2 * (full.llf - logit(y, rest, offset=slope * x[:, 1]).llf) - 3.8415

    return [
        optimize.brentq(excess, full.params[1], full.params[1] + k * full.bse[1], xtol=1e-6) for k in (-4, 4)
    ]


def bootstrap(y, x):
    return [
        sm.OLS(y[rows], x[rows]).fit().params
        for rows in np.random.default_rng(0).integers(0, len(y), (RESAMPLES, len(y)))
    ]


def parametric(y, x):
    fit, rng = sm.OLS(y, x).fit(), np.random.default_rng(0)
    return [sm.OLS(rng.normal(fit.fittedvalues, fit.scale**0.5), x).fit().params for _ in range(RESAMPLES)]


def ols(peer=None, **method):
    return Case("normal(eta, 1)", {"family": "normal", "estimator": "ols", **method}, peer)


def binary(peer=None, estimate="coef.x0", **method):
    return Case("bernoulli(expit(eta))", {"family": "bernoulli", **method}, peer, estimate)


def family(name, arguments, peer=None, estimate="coef.x0", share=1, **method):
    return Case(f"{name}({arguments})", {"family": name, **method}, peer, estimate, share=share)


def proportion(interval, theirs):
    method = {"family": "bernoulli", "interval": interval}
    return Case(
        "bernoulli(0.3)",
        method,
        lambda y, x: proportion_confint(y.sum(), len(y), method=theirs),
        "fit.p",
        False,
    )


def robust(kind):
    return ols(lambda y, x: sm.OLS(y, x).fit(cov_type=kind).bse, se=kind)


def glm(theirs, **options):
    return lambda y, x: sm.GLM(y, x, theirs).fit(**options).bse


def survival(name, peer, estimate=None, **method):
    method = {"procedure": name, "event": "x1 > -0.5", **method}
    return Case(
        "exponential(exp(eta))", method, lambda y, x: peer(y, x[:, 2] > -0.5, x), estimate, name == "cox"
    )


def of_two(name, peer, estimate=None, response="y"):
    method = {"procedure": name, "formula": f"{response} ~ I(x0 > 0)"}
    return Case("normal(eta, 1)", method, lambda y, x: peer(y[x[:, 1] > 0], y[x[:, 1] <= 0]), estimate, False)


def of_table(name, peer):
    return of_two(
        name, lambda *groups: peer([np.bincount(y > 0, minlength=2) for y in groups]), None, "I(y > 0)"
    )


def correlation(name, peer):
    method = {"procedure": name, "formula": "y ~ x0"}
    return Case("normal(eta, 1)", method, lambda y, x: peer(y, x[:, 1]), "fit.correlation", False)


def in_fours(response, peer=None, share=1, **method):
    """Rows are correlated within each `id`."""
    return Case(response.format("eta + normal(0, 0.7, per=id)"), method, peer, share=share)


def gee(theirs, structure):
    return lambda y, x: sm.GEE(y, x, np.arange(len(y)) // 4, family=theirs, cov_struct=structure()).fit().bse


def few_clusters(kind):
    """The peer gives only the usual sandwich, which is less work than cr2 and cr3."""
    return ols(
        lambda y, x: sm.OLS(y, x).fit(cov_type="cluster", cov_kwds={"groups": np.arange(len(y)) % 10}).bse,
        se=f"{kind}(g)",
    )


def pooled(estimator, theirs=None):
    method = {"procedure": "meta_analysis", "variance": "v", "estimator": estimator}
    peer = theirs and (lambda y, x: combine_effects(y, 0.1 + np.arange(len(y)) % 4 / 4, method_re=theirs))
    return Case("normal(eta, sqrt(v))", method, peer, "coef.Intercept", False)


FIXED = {"g": "seq(n) % 10", "id": "(seq(n) - 1) // 4", "visit": "(seq(n) - 1) % 4", "v": "0.1 + visit / 4"}
GEE = {"estimator": "gee", "correlation": "exchangeable(id)"}
SHARES = "[1, exp(eta), exp(-eta)] / (1 + exp(eta) + exp(-eta))"
BOOTSTRAP = {"family": "normal", "interval": "bootstrap", "resamples": RESAMPLES}
CASES = {
    "normal, ols, t": ols(lambda y, x: sm.OLS(y, x).fit().conf_int()),
    "normal, `sd: ~ x0`": family("normal", "eta, exp(x0 / 4)", sd="~ x0"),
    "bernoulli": binary(lambda y, x: logit(y, x).bse),
    "bernoulli, probit": binary(lambda y, x: sm.Probit(y, x).fit(disp=0).bse, link="probit"),
    "bernoulli, cloglog": binary(glm(F.Binomial(F.links.CLogLog())), link="cloglog"),
    "bernoulli, firth": binary(estimator="firth"),
    "binomial": family(
        "binomial", "10, expit(eta)", lambda y, x: glm(F.Binomial())(np.c_[y, 10 - y], x), trials=10
    ),
    "poisson": family("poisson", "exp(1 + eta)", lambda y, x: sm.Poisson(y, x).fit(disp=0).bse),
    "poisson, quasi": family("poisson", "exp(1 + eta)", glm(F.Poisson(), scale="X2"), estimator="quasi"),
    "negative_binomial": family(
        "negative_binomial",
        "mean=exp(1 + eta), size=2",
        lambda y, x: sm.NegativeBinomial(y, x).fit(disp=0).bse,
    ),
    "beta_binomial": family("beta_binomial", "10, expit(eta), 0.2", trials=10),
    "extended_beta_binomial": family("extended_beta_binomial", "10, expit(eta), 0.1", trials=10),
    "lognormal": family("lognormal", "eta, 1", lambda y, x: sm.OLS(np.log(y), x).fit().bse),
    "gamma": family("gamma", "mean=exp(eta), shape=2", glm(F.Gamma(F.links.Log()))),
    "truncated_normal": family("truncated_normal", "1 + eta, 1, 0", lower=0),
    "tweedie": family("tweedie", "exp(eta), 1.5, 1.5", share=4),
    "tweedie, power held": family(
        "tweedie", "exp(eta), 1.5, 1.5", glm(F.Tweedie(var_power=1.5)), share=4, hold={"power": 1.5}
    ),
    "categorical": family("categorical", SHARES, lambda y, x: sm.MNLogit(y, x).fit(disp=0).bse, "coef[1].x0"),
    "multinomial": family("multinomial", f"5, {SHARES}", estimate="coef[1].x0"),
    "exponential": family("exponential", "exp(eta)", glm(F.Gamma(F.links.Log()), scale=1.0)),
    "weibull": family("weibull", "rate=exp(eta), shape=1.5"),
    "cox": survival("cox", lambda y, died, x: sm.PHReg(y, x[:, 1:], died, ties="efron").fit().bse, "coef.x0"),
    "kaplan_meier": survival(
        "kaplan_meier", lambda y, died, x: sm.SurvfuncRight(y, died).surv_prob_se, "fit.survival(time=1)"
    ),
    "log_rank": survival(
        "log_rank", lambda y, died, x: sm.duration.survdiff(y, died, x[:, 1] > 0), formula="y ~ I(x0 > 0)"
    ),
    "t_test": of_two("t_test", stats.ttest_ind, "coef.x0"),
    "welch": of_two("welch", lambda *groups: stats.ttest_ind(*groups, equal_var=False), "coef.x0"),
    "wilcoxon": of_two("wilcoxon", stats.mannwhitneyu),
    "kruskal_wallis": of_two("kruskal_wallis", stats.kruskal),
    "levene": of_two("levene", stats.levene),
    "chi_square test": of_table("chi_square", lambda table: stats.chi2_contingency(table, correction=False)),
    "fisher": of_table("fisher", stats.fisher_exact),
    "pearson": correlation("pearson", stats.pearsonr),
    "spearman": correlation("spearman", stats.spearmanr),
    "shapiro": Case("normal(eta, 1)", {"procedure": "shapiro"}, lambda y, x: stats.shapiro(y), None, False),
    **{kind: robust(kind) for kind in ("hc0", "hc1", "hc2", "hc3")},
    **{kind: few_clusters(kind) for kind in ("cluster", "cr0", "cr2", "cr3")},
    "gee, normal": in_fours(
        "normal({}, 1)", gee(F.Gaussian(), sm.cov_struct.Exchangeable), 4, family="normal", **GEE
    ),
    "gee, bernoulli": in_fours(
        "bernoulli(expit({}))", gee(F.Binomial(), sm.cov_struct.Exchangeable), 4, family="bernoulli", **GEE
    ),
    "gls, exchangeable": in_fours(
        "normal({}, 1)",
        lambda y, x: sm.MixedLM(y, x, np.arange(len(y)) // 4).fit().bse,
        4,
        family="normal",
        correlation="exchangeable(id)",
    ),
    "gls, ar1": in_fours("normal({}, 1)", share=4, family="normal", correlation="ar1(visit | id)"),
    "gls, unstructured": in_fours(
        "normal({}, 1)", share=10, family="normal", correlation="unstructured(visit | id)"
    ),
    "meta_analysis, reml": pooled("reml"),
    "meta_analysis, dersimonian_laird": pooled("dersimonian_laird", "dl"),
    "meta_analysis, paule_mandel": pooled("paule_mandel", "pm"),
    "wald_link": binary(lambda y, x: np.exp(logit(y, x).conf_int()), "exp(coef.x0)", interval="wald_link"),
    "profile": binary(profile, interval="profile"),
    "bootstrap": Case("normal(eta, 1)", BOOTSTRAP, bootstrap, share=50),
    "bootstrap, parametric": Case(
        "normal(eta, 1)", BOOTSTRAP | {"resampling": "parametric"}, parametric, share=50
    ),
    "wilson": proportion("wilson", "wilson"),
    "agresti_coull": proportion("agresti_coull", "agresti_coull"),
    "clopper_pearson": proportion("clopper_pearson", "beta"),
    "jeffreys": proportion("jeffreys", "jeffreys"),
    "chi_square": Case("normal(eta, 1)", {"family": "normal", "interval": "chi_square"}, None, "fit.sd^2"),
    "lr test": binary(lambda y, x: logit(y, x).llf - logit(y, np.delete(x, 1, axis=1)).llf, test="lr"),
    "score test": binary(
        lambda y, x: (logit(y, x).bse, logit(y, np.delete(x, 1, axis=1)).score_test(x[:, 1:2])), test="score"
    ),
    "nested F": ols(
        lambda y, x: sm.OLS(y, x).fit().compare_f_test(sm.OLS(y, x[:, :1]).fit()), tests={"all": "~ 1"}
    ),
    "marginal effect": binary(
        lambda y, x: logit(y, x).get_margeff().margeff_se, "mean(fit.p(x0=1) - fit.p(x0=0))"
    ),
}


def cpu_seconds(function):
    def once():
        start = time.process_time()
        function()
        return time.process_time() - start

    return min(once(), once())  # the first may compile


def cell(case, rows, width):
    names = [f"x{j}" for j in range(width)]
    data = {**dict.fromkeys(names, "normal()"), "eta": "0.5*x0 - 0.3*x1", "y": case.response}
    formula = f"y ~ {' + '.join(names) if case.covariates else 1}"
    method = {
        "formula": formula,
        **({"estimates": {"a": case.estimate}} if case.estimate else {}),
        **case.method,
    }
    study = {"seed": 1, "factors": {"n": rows}, "fixed": FIXED, "data": data}
    (scenario,) = make_plan(
        study | {"estimands": {"a": 0} if case.estimate else {}, "methods": {"m": method}}
    ).scenarios
    size = max(min(block_size(scenario), 4000) // case.share, 1)
    batch = draw(scenario, Block(0, size))
    request = Request(0.95, null_values(scenario, batch), stream, range(size))
    ours = cpu_seconds(lambda: apply_method(scenario.methods["m"], batch, request)) / size
    shown = f"{ours * 1e6:,.{max(0, 1 - int(np.log10(ours * 1e6)))}f}"
    if case.peer is None:
        return shown
    count = min(size, 2 if case.share > 10 or rows > 500 else 20)
    sets = [
        (
            batch.columns["y"].array[r],
            np.column_stack([np.ones(rows), *(batch.columns[x].array[r] for x in names)]),
        )
        for r in range(count)
    ]

    def loop():
        for y, x in sets:
            try:
                case.peer(y, x)
            except (ValueError, np.linalg.LinAlgError):  # separated data, which statsmodels cannot fit
                continue

    theirs = cpu_seconds(loop) / count
    return f"{shown} ({theirs / ours:,.{int(theirs / ours < 10)}f}×)"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    np.empty(30_000_000, np.uint8)  # as a worker does, so that glibc keeps NumPy's temporaries
    table("µs a fit", *(f"n = {rows:,}, k = {width}" for rows, width in SHAPES))
    with threadpool_limits(1), after_rows(10**9):
        for label, case in CASES.items():
            if not sys.argv[1:] or any(word in label for word in sys.argv[1:]):
                row(
                    label,
                    *(cell(case, *shape) if case.covariates or shape[1] == 2 else "" for shape in SHAPES),
                )
