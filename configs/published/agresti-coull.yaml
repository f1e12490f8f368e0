title: Mean coverage of intervals for a proportion (Agresti and Coull 1998)
aim: Averaged over the true proportion, which 95% interval covers closest to 95%?
notes: |
  Each replicate draws its own p from the uniform distribution, so the coverage is the mean over p.
  The Wald interval covers too seldom, even at n = 50, and the "exact" Clopper-Pearson interval too
  often. The Wilson interval, which is approximate, comes closest.
seed: 1998
replicates: 100000

factors:
  n: [5, 15, 50]

data:
  p: uniform(0, 1, per=replicate)
  y: bernoulli(p)

estimands:
  p: p

methods:
  wald:
    family: bernoulli
    formula: y ~ 1
    interval: wald
    estimates: {p: fit.p}
  wilson:
    family: bernoulli
    formula: y ~ 1
    interval: wilson
    estimates: {p: fit.p}
  clopper_pearson:
    family: bernoulli
    formula: y ~ 1
    interval: clopper_pearson
    estimates: {p: fit.p}
