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

questions:
  - ask: The errors are normal. Which varies less from sample to sample, the mean or the median?
    choices: [The mean, The median, Neither]
    correct: The mean
    answer: >-
      The mean is the ML estimate here, and its SE is the Cramér-Rao bound. The median needs about half as many
      rows again to match it.
    set: {n: 41, errors: normal}
  - ask: Laplace errors have the same variance, and heavier tails. Which varies less now?
    choices: [The mean, The median, Neither]
    correct: The median
    answer: For these errors the median is the ML estimate. The mean is exactly as precise as before.
    set: {n: 41, errors: laplace}
