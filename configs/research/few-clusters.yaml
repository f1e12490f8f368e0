title: A cluster-randomised trial with few clusters
aim: Which test of the treatment keeps its level when only a few clinics are randomised?
notes: |
  The treatment does nothing, so each test should reject in 5% of trials. Ignoring the clinics rejects far more
  often, however many there are. A mixed model with normal quantiles still rejects too often when they are few.
  With Satterthwaite's degrees of freedom it is near 5%. Kenward and Roger's test is conservative where the
  variance between clinics is often estimated as 0.
seed: 1997
replicates: 5000

factors:
  clinics: [6, 10, 20, 40]
  icc: [0.02, 0.1]

data:
  clinic: rep(seq(clinics), times=poisson(19) + 1)
  treated: clinic % 2
  y: normal(0, sqrt(icc), per=clinic) + normal(0, sqrt(1 - icc))

estimands:
  effect: 0

methods:
  ignoring_clinics:
    family: normal
    formula: y ~ treated
    estimator: ols
    estimates: {effect: coef.treated}
  normal_quantiles:
    family: normal
    formula: y ~ treated + (1 | clinic)
    estimator: ml
    interval: wald
    estimates: {effect: coef.treated}
  satterthwaite:
    family: normal
    formula: y ~ treated + (1 | clinic)
    estimates: {effect: coef.treated}
  kenward_roger:
    family: normal
    formula: y ~ treated + (1 | clinic)
    df: kenward_roger
    estimates: {effect: coef.treated}
