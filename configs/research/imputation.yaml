title: Ways to fill in missing values
aim: Which ways of imputing a covariate give an unbiased slope, and an honest interval?
notes: |
  The comparison follows van Buuren (2018, section 3.1). Half of x is missing: by chance alone, or more often where
  y is large. Filling in predictions inflates the slope, and its interval is far too short. Multiple
  imputation covers rightly under both mechanisms. Leaving rows out does so only under the first, and so, nearly, does
  matching, which finds few donors where y is large.
seed: 2018
replicates: 2000

factors:
  n: 100
  dependence: [0, 2]

data:
  full: normal(0, 1)
  y: normal(full, 1)
  seen: bernoulli(expit(-dependence*y))
  x: where(seen, full, NA)

estimands:
  slope: 1

methods:
  complete_cases: &ols
    family: normal
    formula: y ~ x
    estimator: ols
    estimates: {slope: coef.x}
  predicted:
    steps:
      guess: {family: normal, formula: x ~ y}
      filled: where(seen, x, guess.fit.mean)
    <<: *ols
    formula: y ~ filled
    se: model
    estimates: {slope: coef.filled}
  multiple:
    <<: *ols
    impute:
      times: 20
      columns:
        x: {family: normal, formula: x ~ y}
  matching:
    <<: *ols
    impute:
      times: 20
      columns:
        x: {family: normal, formula: x ~ y, donors: 5}
