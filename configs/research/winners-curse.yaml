title: The winner's curse
aim: An estimate is unbiased. Is it still, in the studies that reach significance?
notes: |
  The difference in means has no bias at any size. But a small study is significant only when its estimate is
  large, so the significant ones exaggerate: with 20 patients, more than fourfold. Some even have the wrong sign.
  Both faults fade as the power rises. Gelman and Carlin (2014) call them errors of type M and type S.
seed: 2014
replicates: 20000

factors:
  n: [20, 50, 100, 200, 500, 1000]

constants:
  delta: 0.25

fixed:
  arm: rep([0, 1], each=n/2)

data:
  y: normal(delta*arm, 1)

estimands:
  effect: delta

methods:
  t_test:
    family: normal
    formula: y ~ arm
    estimator: ols
    estimates:
      effect: coef.arm

measures:
  exaggeration: mean(where(p_value < 0.05, abs(estimate) / truth, NA))
  wrong_sign: mean(p_value < 0.05 and estimate < 0) / mean(p_value < 0.05)
  coverage_if_significant: mean(where(p_value < 0.05, lower <= truth <= upper, NA))
