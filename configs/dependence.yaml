title: Dependent observations
aim: A likelihood that multiplies densities assumes independence. What do AR(1) errors do to its interval?
notes: |
  Neighbouring errors have correlation rho. The mean stays unbiased, but its variance is
  multiplied by about (1 + rho)/(1 - rho), and the usual SE does not notice. At rho = 0.8 the 95%
  interval covers less than half the time. A negative rho makes it too wide.

  The second method cuts the series into 10 blocks, and treats only the blocks as independent.
  That brings coverage back above 90%.

  Try next: set rho to 0.95. The blocks are now too short. Does a longer series help each method?
seed: 11
replicates: 5000

factors:
  n: 200
  rho: [-0.4, 0, 0.4, 0.8]

constants:
  mu: 5

fixed:
  block: rep(seq(1, 10), each=n / 10)

data:
  y: mu + ar1(rho, sd=1)

estimands:
  level: mu

methods:
  independent:
    family: normal
    formula: y ~ 1
    estimator: ols
    estimates:
      level: fit.mean
  blocks:
    family: normal
    formula: y ~ 1
    estimator: ols
    se: cluster(block)
    estimates:
      level: fit.mean

theory:
  - measure: empirical_se
    value: sqrt(((1 + rho) / (1 - rho) - 2 * rho * (1 - rho^n) / (n * (1 - rho)^2)) / n)
