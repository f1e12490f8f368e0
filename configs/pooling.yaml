title: Pooling two samples
aim: Independent samples add their log-likelihoods. What does pooling gain, and what does it assume?
notes: |
  We have 10 counts of our own, and another team has 40. Where both measure the same rate
  (gap = 0), pooling gives a fifth of the variance of our sample alone. It also beats the plain
  average of the two estimates, which gives the small sample too much weight.

  Pooling assumes one rate. As the other team's rate moves away from ours, the pooled estimate
  follows it, and its narrow interval misses. At gap = 1 our own 10 counts have the smaller mean
  squared error.

  Try next: add tests: {same_rate: y ~ 1} to the method alone. How often would that test warn you
  at gap = 1?
seed: 10
replicates: 10000

factors:
  gap: [0, 0.25, 0.5, 1]

constants:
  rate: 4

fixed:
  theirs: rep([0, 1], [10, 40])

data:
  y: poisson(rate + gap * theirs)

estimands:
  our_rate: rate

methods:
  alone:
    family: poisson
    formula: y ~ theirs
    estimates:
      our_rate: fit.mean(theirs=0)
  averaged:
    family: poisson
    formula: y ~ theirs
    estimates:
      our_rate: (fit.mean(theirs=0) + fit.mean(theirs=1)) / 2
  pooled:
    family: poisson
    formula: y ~ 1
    estimates:
      our_rate: fit.mean

theory:
  - {method: alone, measure: mse, value: rate / 10}
  - {method: averaged, measure: mse, value: (rate/10 + (rate + gap)/40) / 4 + (gap / 2)^2}
  - {method: pooled, measure: mse, value: (rate + 0.8*gap) / 50 + (0.8 * gap)^2}

questions:
  - ask: We add another team's 40 counts to our 10, and both have the same rate. How much smaller is the SE?
    choices: [5 times, 2.2 times, No smaller]
    correct: 2.2 times
    answer: >-
      The log-likelihoods add, so the curvature is 5 times as large, and the SE falls by the root of 5. Now slide
      gap up, and watch the pooled interval miss.
    set: {gap: 0}
