title: Efficiency, the mean against the median
aim: Two estimates are both unbiased. Which one makes better use of the data?
notes: |
  With normal errors the mean is the maximum-likelihood estimate, and its variance equals the
  Cramér-Rao bound, which no unbiased estimate can beat. The variance of the median is about 1.5
  times as large, and the ratio tends to pi/2.

  Laplace errors have the same variance and heavier tails. Now the median is the
  maximum-likelihood estimate, and the order is reversed. Efficiency belongs to an estimate and a
  model together.

  Try next: replace the Laplace errors with t(3) / sqrt(3), and then with t(30) / sqrt(30/28).
  Both have variance 1. Which estimate wins?
seed: 6
replicates: 10000

factors:
  n: [11, 41, 161]
  errors: [normal, laplace]

constants:
  mu: 10

data:
  # The difference of two exponentials has a Laplace distribution.
  y: mu + where(errors == "normal", normal(0, 1), (exponential(1) - exponential(1)) / sqrt(2))

estimands:
  centre: mu

methods:
  mean:
    family: normal
    formula: y ~ 1
    estimator: ols
    estimates:
      centre: fit.mean
  median:
    function: efficiency.py:median

theory:
  - {measure: bias, value: 0}
  - {method: mean, measure: empirical_se, value: 1 / sqrt(n)}
