title: A meta-analysis of few studies
aim: Which interval for the pooled effect can be trusted when there are only a handful of studies?
notes: |
  With few studies the variance between them is barely known, and is often estimated as 0. The usual Wald interval
  takes that estimate as the truth, so it covers too seldom once the studies really differ, whichever way the
  variance is estimated. Hartung and Knapp's (2001) interval allows for the doubt, and stays near 95%. Its price is
  width: with three studies it says very little. Ignoring the differences is worst, and more studies do not mend it.
seed: 2001
replicates: 10000

factors:
  n: [3, 5, 10, 30]        # studies
  tau: [0, 0.15, 0.3]

constants:
  mu: 0.3

data:
  per_arm: round(uniform(20, 150))
  v: 2 / per_arm           # the variance of a difference in means, where the sd is 1
  y: normal(mu, sqrt(v + tau^2))

estimands:
  effect: mu

methods:
  common:
    procedure: meta_analysis
    formula: y ~ 1
    variance: v
    estimator: common
    estimates: {effect: coef.Intercept}
  dersimonian_laird:
    procedure: meta_analysis
    formula: y ~ 1
    variance: v
    estimator: dersimonian_laird
    estimates: {effect: coef.Intercept}
  reml:
    procedure: meta_analysis
    formula: y ~ 1
    variance: v
    estimates: {effect: coef.Intercept}
  hartung_knapp:
    procedure: meta_analysis
    formula: y ~ 1
    variance: v
    interval: hartung_knapp
    estimates: {effect: coef.Intercept}
