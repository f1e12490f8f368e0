title: Confounding and double robustness
aim: Which estimators of an average treatment effect survive one wrong model?
notes: |
  Both the treatment and the outcome depend on x², and a wrong model leaves that term out. Weighting needs the
  model of the treatment to be right, and g-computation that of the outcome. AIPW (Robins, Rotnitzky and Zhao
  1994) needs either, but not both. It does not survive two wrong models.
seed: 1994
replicates: 2000

factors:
  n: [200, 1000]

data:
  x: uniform(-2, 2)
  a: bernoulli(expit(-0.8 + 0.5*x + 0.6*x^2))
  y: normal(a*(1 + 0.5*x) + x + x^2, 1)

estimands:
  effect: 1

methods:
  ipw: &ipw
    steps:
      treatment: &right_treatment {family: bernoulli, formula: a ~ x + I(x^2)}
      e: treatment.fit.p
    family: normal
    formula: y ~ a
    weights: a/e + (1 - a)/(1 - e)
    estimates: {effect: coef.a}
  ipw_wrong:
    <<: *ipw
    steps:
      treatment: &wrong_treatment {family: bernoulli, formula: a ~ x}
      e: treatment.fit.p
  g_computation: &g
    family: normal
    formula: y ~ a*x + I(x^2)
    se: stacked
    estimates:
      effect: mean(fit.mean(a=1) - fit.mean(a=0))
  g_computation_wrong:
    <<: *g
    formula: y ~ a*x
  aipw_wrong_outcome:
    steps:
      treatment: *right_treatment
      e: treatment.fit.p
      outcome: &wrong_outcome {family: normal, formula: y ~ a*x}
    estimates: &aipw
      effect: >
        mean(outcome.fit.mean(a=1) - outcome.fit.mean(a=0)
        + (a/e - (1 - a)/(1 - e)) * (y - outcome.fit.mean))
  aipw_wrong_treatment:
    steps:
      treatment: *wrong_treatment
      e: treatment.fit.p
      outcome: {family: normal, formula: y ~ a*x + I(x^2)}
    estimates: *aipw
  aipw_both_wrong:
    steps:
      treatment: *wrong_treatment
      e: treatment.fit.p
      outcome: *wrong_outcome
    estimates: *aipw
