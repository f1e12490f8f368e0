# The study behind the folder format-1, which must never be made again: it stands for users' old results.
title: Results in format 1
aim: Open in every later release.
seed: 1
replicates: 40
factors:
  n: 6
  p: [0.2, 0.5]
data:
  x: bernoulli(p)
  y: bernoulli(p)
estimands:
  risk: p
  slope: {truth: 0, h0: 0}
  spread: {truth: {average: (y - p)^2, rows: 1000}}
methods:
  plain:
    family: bernoulli
    formula: y ~ 1
    estimates:
      risk: fit.p
      spread: fit.p * (1 - fit.p)
  adjusted:
    family: bernoulli
    formula: y ~ x
    estimates:
      risk: mean(fit.p)
      slope: coef.x
    tests:
      any_effect: y ~ 1
theory:
  - {measure: variance, method: plain, estimand: risk, value: p * (1 - p) / n}
