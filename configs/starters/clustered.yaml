title: Clustered data
aim: In a trial that randomises clinics, which analyses keep their type I error?
seed: 1
replicates: 1000

factors:
  clinics: [10, 30]
  delta: [0, 0.5]

constants:
  size: 10                   # patients in a clinic
  icc: 0.1                   # the correlation between two of them
  n: clinics * size

fixed:
  clinic: rep(seq(clinics), each=size)
  arm: clinic % 2

data:
  u: normal(mean=0, sd=sqrt(icc), per=clinic)     # one draw for each clinic
  y: normal(mean=delta*arm + u, sd=sqrt(1 - icc))

estimands:
  effect: delta

methods:
  mixed:                     # R's lmer(), with Satterthwaite's degrees of freedom
    family: normal
    formula: y ~ arm + (1 | clinic)
    estimates:
      effect: coef.arm
  robust:
    family: normal
    estimator: ols
    formula: y ~ arm
    se: cr2(clinic)
    estimates:
      effect: coef.arm
  naive:
    family: normal
    estimator: ols
    formula: y ~ arm
    estimates:
      effect: coef.arm
