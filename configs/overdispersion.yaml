title: Overdispersed counts
aim: A Poisson model takes the variance to equal the mean. What if it is larger?
notes: |
  The counts have variance mean + extra * mean^2, so extra = 0 is the Poisson. All three methods
  estimate the slope with little bias. The Poisson SE ignores the extra variance, and at extra = 1
  its interval covers only about 60%.

  The quasi-Poisson method scales that SE by one estimated factor, and recovers most of the
  coverage. The negative binomial has the right variance, so it also gives the most precise slope.

  Try next: set slope to 0, so that the rejection rate is the type I error. It should be 5%.
seed: 12
replicates: 2000

factors:
  n: 100
  extra: [0, 0.25, 0.5, 1]

constants:
  slope: 0.5

data:
  x: normal(0, 1)
  y: negative_binomial(mean=exp(1 + slope * x), size=1 / extra)

estimands:
  slope: slope

methods:
  poisson:
    family: poisson
    formula: y ~ x
    estimates:
      slope: coef.x
  quasi_poisson:
    family: poisson
    formula: y ~ x
    estimator: quasi
    estimates:
      slope: coef.x
  negative_binomial:
    family: negative_binomial
    formula: y ~ x
    estimates:
      slope: coef.x
