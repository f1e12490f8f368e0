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

questions:
  - ask: Two of the 8 judges are women. How likely is that at p = 0.5, compared with the p that fits best?
    choices: [About 1% as likely, About 10%, About 35%]
    correct: About 35%
    answer: >-
      Two in 8 has probability 0.109 at p = 0.5, and 0.311 at the best p, which is 0.25. A ratio of 0.35 is weak
      evidence against equal chances: the likelihood-ratio test has a p-value of 0.15.
    set: {p: 0.5}
    data: {women: [2]}
    at: 0.5
  - ask: A court ten times as large has the same share of women, 20 of 80. What is the ratio for p = 0.5 now?
    choices: [Still 0.35, About 0.035, About 0.00003]
    correct: About 0.00003
    answer: >-
      Log-likelihoods add, so ten times the data raise the ratio to its tenth power. The peak stays at 0.25, and
      the curve narrows.
    set: {N: 80, p: 0.5}
    data: {women: [20]}
    at: 0.5
  - ask: Each seat goes to a woman with chance 0.1. How often does the usual 95% Wald interval hold that value?
    choices: [95%, 85%, 56%]
    correct: 56%
    answer: >-
      In 43% of such courts no judge is a woman. The estimate and its SE are then both 0, so the interval is a
      single point. Close this, and click a miss to see its likelihood.
    set: {p: 0.1}
