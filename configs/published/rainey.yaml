title: Transformation-induced bias (Rainey 2017)
aim: The coefficients are unbiased. Is a quantity computed from them unbiased too?
notes: |
  Least squares on log(y) gives an unbiased slope and an unbiased fitted value at x = 20. The median of
  y there is the exponential of that value, and its estimate is too large: it averages 106, and the
  truth is 90.
seed: 2017
replicates: 100000

fixed:
  x: [10, 11, 12, 13, 14, 16, 17, 18, 19, 20]

data:
  y: lognormal(meanlog=2.5 + 0.1*x, sdlog=1)

estimands:
  slope: 0.1
  median_at_20: exp(2.5 + 0.1*20)

methods:
  ols:
    family: normal
    formula: log(y) ~ x
    estimator: ols
    estimates:
      slope: coef.x
      median_at_20: exp(fit.mean(x=20))
