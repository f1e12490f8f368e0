title: Multinomial shares
aim: A poll estimates the shares of three parties. How sure can it be of a small share, and of the lead?
notes: |
  Each share is unbiased, with the binomial variance p(1 - p)/n. But the shares are not
  independent: a respondent who picks one party does not pick another. So the variance of the lead
  is larger than the sum of the two variances. Its SE is nearly twice that of the leader's share,
  and even 1,600 respondents detect this 5-point lead only about half the time.

  The Wald interval covers the small party's share badly at n = 25, where more than a quarter of
  polls find none of its voters.

  Try next: change the interval to profile, and look at the small party again.
seed: 18
replicates: 5000

factors:
  n: [25, 100, 400, 1600]

constants:
  p: [0.5, 0.45, 0.05]

data:
  vote: categorical(p)

estimands:
  leader: p[0]
  small: p[2]
  lead: p[0] - p[1]

methods:
  multinomial:
    family: categorical
    formula: vote ~ 1
    interval: wald
    estimates:
      leader: fit.p[0]
      small: fit.p[2]
      lead: fit.p[0] - fit.p[1]

theory:
  - {measure: bias, value: 0}
  - estimand: leader
    measure: empirical_se
    value: sqrt(p[0] * (1 - p[0]) / n)
  - estimand: small
    measure: empirical_se
    value: sqrt(p[2] * (1 - p[2]) / n)
  - estimand: lead
    measure: empirical_se
    value: sqrt((p[0] + p[1] - (p[0] - p[1])^2) / n)
