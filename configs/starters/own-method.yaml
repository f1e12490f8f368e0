title: A method of your own
aim: Does a trimmed mean beat the mean when the tails are heavy?
seed: 1
replicates: 500

factors:
  n: 30
  df: [3, 30]                # the fewer, the heavier the tails

data:
  y: 1 + t(df=df)

estimands:
  centre: {truth: 1, h0: 0}   # h0 is the value that is tested

methods:
  trimmed:
    function: own_method.py:trimmed_mean     # or a function in R, as fit.R:name
    args:
      trim: 0.2
  mean:
    family: normal
    estimator: ols
    formula: y ~ 1
    estimates:
      centre: coef.Intercept
