title: Power for a two-arm trial
aim: How many patients give 80% power, with and without adjusting for the baseline value?
seed: 1
replicates: 1000

factors:
  n: [50, 100, 150]          # patients in both arms together
  delta: 5                   # the difference to detect

fixed:                       # the same in every replicate
  arm: rep([0, 1], each=n/2)

data:
  baseline: normal(mean=50, sd=10)
  y: normal(mean=20 + 0.6*baseline + delta*arm, sd=8)

estimands:
  effect: delta

methods:
  t_test:
    procedure: t_test        # or welch
    formula: y ~ arm
    estimates:
      effect: coef.arm
  ancova:
    family: normal
    estimator: ols
    formula: y ~ arm + baseline
    estimates:
      effect: coef.arm

solve:                       # simstudy solve power.yaml finds the n
  target: 0.8
