title: Skewed outcomes
aim: Three models estimate the mean of a positive, skewed outcome. How much does the choice matter?
notes: |
  The outcome has mean 10 and standard deviation 10, and is either gamma or lognormal. The normal
  and gamma models both estimate its mean by the sample mean, which is unbiased for either shape.
  The normal interval misses mostly by lying too low. The gamma interval is too narrow when the
  outcome is lognormal, at every n.

  The lognormal model estimates the mean from the logarithms. That works when the outcome is
  lognormal. When it is gamma, the estimate is about 30% too large, more data do not help, and
  coverage falls as n grows.

  Try next: give the gamma method se: hc0. Its standard error then needs only the mean to be right.
seed: 15
replicates: 4000

factors:
  n: [25, 100, 400]
  shape: [gamma, lognormal]

data:
  y: where(shape == "gamma", gamma(mean=10, shape=1), lognormal(log(10) - log(2)/2, sqrt(log(2))))

estimands:
  mean: 10

methods:
  normal:
    family: normal
    formula: y ~ 1
    estimator: ols
    estimates:
      mean: fit.mean
  gamma:
    family: gamma
    formula: y ~ 1
    interval: wald_link
    estimates:
      mean: fit.mean
  lognormal:
    family: lognormal
    formula: y ~ 1
    estimates:
      mean: exp(fit.meanlog + fit.sdlog^2 / 2)
