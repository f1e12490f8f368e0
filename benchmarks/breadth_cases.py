"""The rows of the breadth benchmark. A peer gets one data set: the response y, and the design x."""

from dataclasses import dataclass, field, replace

import numpy as np
import statsmodels.api as sm
from scipy import optimize, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.sandbox.regression.gmm import IV2SLS
from statsmodels.stats.meta_analysis import combine_effects
from statsmodels.stats.proportion import proportion_confint

RESAMPLES = 199
F = sm.families


@dataclass
class Case:
    """In a method, RIGHT stands for the sum of the covariates. `others` are methods that it consults."""

    response: str
    method: dict
    peer: object = None
    estimate: str | None = "coef.x0"
    covariates: bool = True
    share: int = 1  # a slow case takes this fraction of a block
    others: dict = field(default_factory=dict)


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


def mixed(response, effects, peer=None, share=4, **method):
    """In the ten groups `g`."""
    method = {"family": response.partition("(")[0], "formula": f"y ~ RIGHT + ({effects} | g)", **method}
    return Case(
        response.format("eta + normal(0, 0.7, per=g) + normal(0, 0.3, per=g)*x0"), method, peer, share=share
    )


def mixed_lm(width):
    return lambda y, x: sm.MixedLM(y, x, np.arange(1, len(y) + 1) % 10, x[:, :width]).fit().bse


def statistic(estimate, peer, share=1, **method):
    return Case("normal(eta, 1)", {"formula": None, **method}, lambda y, x: peer(y), estimate, False, share)


def two_stage(y, x):
    return IV2SLS(y, x, np.c_[x, x[:, 1] ** 3][:, np.arange(x.shape[1] + 1) != 1]).fit().bse


def weighted_by_propensity(y, x):
    """With the weights taken as known, which is less work than the stacked standard error."""
    treated = 1.0 * (y > 0)
    p = logit(treated, x).predict()
    weights = treated / p + (1 - treated) / (1 - p)
    return sm.WLS(y, np.c_[x[:, 0], treated], weights).fit(cov_type="HC0").bse


def imputed(y, x):
    """Five proper imputations of y, and a fit of each."""
    rng, gone = np.random.default_rng(0), x[:, 2] > 0.7
    fit, y = sm.OLS(y[~gone], x[~gone]).fit(), y.copy()
    for _ in range(5):
        variance = fit.ssr / rng.chisquare(fit.df_resid)
        drawn = rng.multivariate_normal(fit.params, variance * fit.normalized_cov_params, method="cholesky")
        y[gone] = rng.normal(x[gone] @ drawn, variance**0.5)
        yield sm.OLS(y, x).fit().bse


def pretested(*groups):
    return stats.ttest_ind(*groups, equal_var=stats.levene(*groups).pvalue >= 0.05)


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
    "ordinal": family(
        "ordinal",
        "location=eta, thresholds=[-1, 0, 1]",
        lambda y, x: OrderedModel(y, x[:, 1:], distr="logit").fit(method="bfgs", disp=0).bse,
    ),
    "zero_inflated_poisson": family(
        "zero_inflated_poisson",
        "mean=exp(1 + eta), zero=0.3",
        lambda y, x: sm.ZeroInflatedPoisson(y, x).fit(disp=0).bse,
        share=4,
    ),
    "zero_inflated_negative_binomial": family(
        "zero_inflated_negative_binomial",
        "mean=exp(1 + eta), size=2, zero=0.3",
        lambda y, x: sm.ZeroInflatedNegativeBinomialP(y, x).fit(disp=0).bse,
        share=4,
    ),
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
    "mixed, intercepts": mixed("normal({}, 1)", "1", mixed_lm(1)),
    "mixed, slopes": mixed("normal({}, 1)", "1 + x0", mixed_lm(2)),
    "mixed, kenward_roger": mixed("normal({}, 1)", "1", mixed_lm(1), df="kenward_roger"),
    "mixed, bernoulli": mixed("bernoulli(expit({}))", "1", share=10),
    "mixed, poisson": mixed("poisson(exp({}))", "1", share=10),
    "statistic, median": statistic("median(y)", np.median),
    "statistic, stacked": statistic("mean(y)", lambda y: (y.mean(), y.std() / len(y) ** 0.5), se="stacked"),
    "statistic, bootstrap": statistic(
        "median(y)",
        lambda y: stats.bootstrap([y], np.median, n_resamples=RESAMPLES, method="percentile"),
        50,
        interval="bootstrap",
        resamples=RESAMPLES,
    ),
    "subset": ols(lambda y, x: sm.OLS(y[x[:, 2] > -1], x[x[:, 2] > -1]).fit().bse, subset="x1 > -1"),
    "weights": ols(lambda y, x: sm.WLS(y, x, np.exp(x[:, 2])).fit().bse, weights="exp(x1)", se="model"),
    "instruments": ols(two_stage, instruments="~ RIGHT - x0 + I(x0^3)"),
    "steps": Case(
        "normal(eta, 1)",
        {
            "steps": {"treated": "y > 0", "ps": {"family": "bernoulli", "formula": "treated ~ RIGHT"}},
            "family": "normal",
            "formula": "y ~ treated",
            "weights": "treated/ps.fit.p + (1 - treated)/(1 - ps.fit.p)",
        },
        weighted_by_propensity,
        "coef.treated",
    ),
    "impute": Case(
        "where(x1 > 0.7, NA, normal(eta, 1))",
        {
            "family": "normal",
            "estimator": "ols",
            "impute": {"times": 5, "columns": {"y": {"family": "normal", "formula": "y ~ RIGHT"}}},
        },
        lambda y, x: list(imputed(y, x)),
        share=4,
    ),
    "choose": replace(
        of_two("", pretested),
        method={
            "formula": None,
            "choose": [{"when": "levene.p_value.arm < 0.05", "use": "welch"}, {"use": "t_test"}],
        },
        others={
            name: {"procedure": name, "formula": "y ~ arm"}
            | ({"estimates": {"a": "coef.arm"}} if name != "levene" else {})
            for name in ("levene", "welch", "t_test")
        },
    ),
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
