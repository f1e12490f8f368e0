title: Sampling plans, one likelihood and two biases
aim: Does it matter whether we fix the number of trials, or stop at the r-th success?
notes: |
  One plan runs r/p trials. The other goes on until the r-th success, which takes r/p trials on
  average. Given the same successes and trials, the two likelihoods are proportional, so the ML
  estimate and its SE are the same. Their behaviour in repeated samples is not: the estimate is
  unbiased with fixed trials, and too large when sampling always ends on a success.

  Leaving out that last success removes the bias under the stopping plan, and creates one under
  the fixed plan. An unbiased estimate has to know the plan. Both biases fade as r grows.

  Try next: give the ml method interval: profile, and compare its coverage under the two plans.
seed: 9
replicates: 10000

factors:
  n: 1                       # one experiment
  r: [2, 5, 10, 20]
  plan: [fixed, stopping]

constants:
  p: 0.25

data:
  failures: negative_binomial(mean=r * (1 - p) / p, size=r)    # before the r-th success
  trials: where(plan == "fixed", round(r / p), r + failures)
  y: where(plan == "fixed", binomial(trials, p), r)

estimands:
  chance: p

methods:
  ml:
    family: binomial
    formula: y ~ 1
    trials: trials
    estimates:
      chance: fit.p
  drop_last:                 # (y - 1) / (trials - 1)
    family: binomial
    formula: y ~ 1
    trials: trials
    estimates:
      chance: (fit.p * sum(trials) - 1) / (sum(trials) - 1)

questions:
  - ask: We stop at the second success. The likelihood is as if the trials had been fixed. Is the estimate unbiased?
    choices: [It is too small, It is unbiased, It is too large]
    correct: It is too large
    answer: >-
      Every sample ends on a success. The plan leaves each likelihood as it is, but it changes which samples
      occur, and bias is an average over those.
    set: {r: 2, plan: stopping}
