title: A linear regression
aim: Is the slope unbiased, and do its intervals cover, with and without adjusting for a confounder?
seed: 1
replicates: 1000

factors:                     # a list is varied, and lists are crossed
  n: [30, 100]               # rows in each data set
  beta: [0, 0.5]             # at 0, the rate of rejection is the type I error

data:                        # top to bottom; a draw gives one value for each row
  z: normal(mean=0, sd=1)
  x: normal(mean=0.5*z, sd=1)
  y: normal(mean=1 + beta*x + 0.3*z, sd=1)

estimands:                   # name: true value
  slope: beta

methods:
  adjusted:
    family: normal           # for a 0/1 response, binomial; for counts, poisson
    estimator: ols           # R's lm(). Leave this out with the other families
    formula: y ~ x + z
    estimates:
      slope: coef.x
  unadjusted:
    family: normal
    estimator: ols
    formula: y ~ x
    estimates:
      slope: coef.x
