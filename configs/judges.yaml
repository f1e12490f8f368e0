title: Eight judges, three intervals
aim: With one small count, which interval for a proportion can be trusted?
notes: |
  A court has 8 seats, and each goes to a woman with probability p. The Wald interval covers less
  than 95% at every p here, and only 56% at p = 0.1: a court with no women gives the interval
  [0, 0]. Coverage jumps as p moves, because only nine counts are possible. The Wilson interval
  stays above 90%. The profile interval does so at the five simulated values, but its exact curve
  drops to about 85% just above p = 0.21. A coarse grid can flatter a method.

  The rejection rate is the power to detect that p is not 0.5. At p = 0.2 it is only one half.
  Two women in eight give a likelihood ratio of 0.35 for p = 0.5, which is weak evidence against
  it: the likelihood-ratio test has a p-value of 0.15.

  Try next: add a method with interval: clopper_pearson, which never covers less than 95%, and
  see what that costs in width.
seed: 8
replicates: 10000

factors:
  n: 1                       # one court
  N: 8                       # seats
  p: [0.1, 0.2, 0.3, 0.4, 0.5]

data:
  women: binomial(trials=N, p=p)

estimands:
  share: {truth: p, h0: 0.5}

methods:
  wald:
    family: binomial
    formula: women ~ 1
    trials: N
    estimates:
      share: fit.p
  wilson:
    family: binomial
    formula: women ~ 1
    trials: N
    interval: wilson
    test: score
    estimates:
      share: fit.p
  profile:
    family: binomial
    formula: women ~ 1
    trials: N
    interval: profile
    test: lr
    estimates:
      share: fit.p
