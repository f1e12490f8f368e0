title: Robust standard errors with three treated units (Angrist and Pischke, Table 8.1.1)
aim: With 3 of 30 units treated, how often does a 5% test reject a true null?
notes: |
  The treatment has no effect, so each test should reject 5% of the time. The conventional standard
  error fails when the two groups' variances differ. The robust ones rest on three residuals, and
  reject too often even when the variances are equal. HC3 does so although its SE is too large on
  average, because that SE varies so much from sample to sample.
seed: 811
replicates: 50000

factors:
  control_sd: [0.5, 0.85, 1]     # the treated units' sd is 1
  reference: [wald, t]           # normal or t critical values, on the same data

fixed:
  d: rep([1, 0], [3, 27])

data:
  y: normal(mean=0, sd=where(d == 1, 1, control_sd))

estimands:
  effect: 0

methods:
  conventional:
    family: normal
    formula: y ~ d
    estimator: ols
    se: model
    interval: {factor: reference}
    estimates: {effect: coef.d}
  hc0:
    family: normal
    formula: y ~ d
    estimator: ols
    se: hc0
    interval: {factor: reference}
    estimates: {effect: coef.d}
  hc1:
    family: normal
    formula: y ~ d
    estimator: ols
    se: hc1
    interval: {factor: reference}
    estimates: {effect: coef.d}
  hc2:
    family: normal
    formula: y ~ d
    estimator: ols
    se: hc2
    interval: {factor: reference}
    estimates: {effect: coef.d}
  hc3:
    family: normal
    formula: y ~ d
    estimator: ols
    se: hc3
    interval: {factor: reference}
    estimates: {effect: coef.d}
