title: Invariance, and what it leaves out
aim: The ML estimate of a function is that function of the ML estimate. Do its other properties carry over?
notes: |
  One fit gives three estimates: the mean waiting time, its logarithm, and the rate, which is 1
  over the mean. In every replicate each is an exact function of the others. Unbiasedness does not
  carry over: the mean is unbiased, its logarithm is too small on average, and the rate too large.

  Nor does the Wald interval. At n = 5 it covers the mean 87% of the time and the rate over 95%.
  The profile interval is the same interval on every scale, so it has one coverage for all three.

  Try next: add a method with interval: wald_link. It builds one Wald interval on the log scale
  and transforms its ends.
seed: 7
replicates: 10000

factors:
  n: [5, 10, 20, 40]

constants:
  wait: 2

data:
  y: exponential(rate=1 / wait)

estimands:
  mean: wait
  log_mean: log(wait)
  rate: 1 / wait

methods:
  wald:
    family: exponential
    formula: y ~ 1
    estimates:
      mean: 1 / fit.rate
      log_mean: log(1 / fit.rate)
      rate: fit.rate
  profile:
    family: exponential
    formula: y ~ 1
    interval: profile
    estimates:
      mean: 1 / fit.rate
      log_mean: log(1 / fit.rate)
      rate: fit.rate

theory:
  - {estimand: mean, measure: bias, value: 0}
  - {estimand: rate, measure: bias, value: 1 / wait / (n - 1)}

questions:
  - ask: The ML estimate of the mean wait is unbiased. Is 1 over it, the ML estimate of the rate, unbiased too?
    choices: ["Yes", "No"]
    correct: "No"
    answer: >-
      A curved function does not preserve an average, and the rate is 25% too large. Close this and switch the
      estimand: the profile interval misses in the same samples on every scale, and the Wald interval does not.
    set: {n: 5}
    estimand: rate
