title: Overfitting in a risk model
aim: How well do maximum likelihood, Firth's method and the lasso predict for new patients?
notes: |
  Four of eight predictors matter, and one patient in five has the event. Each model is scored on the
  patients that it was fitted to (the apparent AUC) and on 2,000 new ones. In small samples the apparent AUC
  flatters, and the calibration slope of maximum likelihood is well below 1: its risks are too extreme.
  Firth's method shrinks them a little, and the lasso more, by an amount that varies widely between samples.
seed: 2019
replicates: 300

factors:
  n: [100, 200, 400]

constants:
  b0: {solve: mean(y), target: 0.2, between: [-10, 10]}

data:
  x1: normal(0, 1)
  x2: normal(0, 1)
  x3: normal(0, 1)
  x4: normal(0, 1)
  x5: normal(0, 1)
  x6: normal(0, 1)
  x7: normal(0, 1)
  x8: normal(0, 1)
  y: bernoulli(expit(b0 + 0.8*x1 + 0.6*x2 + 0.4*x3 + 0.2*x4))

test_data: {n: 2000}

outcomes: [auc, apparent_auc, calibration_slope, brier]

methods:
  ml:
    family: bernoulli
    formula: &all y ~ x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8
    estimates: &scores
      apparent_auc: auc(y, fit.p)
      auc: on_test(auc(y, fit.p))
      calibration_slope: on_test(calibration_slope(y, fit.p))
      brier: on_test(mean((y - fit.p)^2))
  firth:
    family: bernoulli
    formula: *all
    estimator: firth
    estimates: *scores
  lasso:
    function: lasso.py:lasso

measures:
  optimism: mean(estimate.apparent_auc - estimate.auc)
  well_calibrated: mean(0.8 < estimate.calibration_slope < 1.25)
