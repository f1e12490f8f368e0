title: Heteroskedasticity
aim: When the spread of the errors depends on x, should we repair the standard error or model the spread?
notes: |
  The errors have standard deviation exp(spread * x). Least squares stays unbiased, but its usual
  SE becomes too small, and at spread = 0.75 its interval covers under 80%. The robust SE keeps
  the same estimate and brings coverage back to about 95%.

  Giving the sd a formula of its own does more: the fit leans on the precise rows, and at
  spread = 0.75 its slope has about a quarter of the empirical SE of least squares.

  Try next: make the true sd exp(spread * abs(x)), so that the model of the spread is wrong.
  Which method still covers?
seed: 14
replicates: 4000

factors:
  n: 100
  spread: [0, 0.25, 0.5, 0.75]

data:
  x: normal(0, 1)
  y: normal(mean=1 + 0.5 * x, sd=exp(spread * x))

estimands:
  slope: 0.5

methods:
  ols:
    family: normal
    formula: y ~ x
    estimator: ols
    estimates:
      slope: coef.x
  robust:
    family: normal
    formula: y ~ x
    estimator: ols
    se: hc3
    estimates:
      slope: coef.x
  modelled:
    family: normal
    formula: y ~ x
    sd: ~ x
    estimates:
      slope: coef.x

theory:
  - {measure: bias, value: 0}
