title: A stepped wedge, against Hussey and Hughes's formula
aim: Does a stepped-wedge trial have the power that the usual formula gives it?
notes: |
  Clinics start the treatment in four waves, over five periods. Hussey and Hughes (2007) give the variance of the
  estimate when the variances are known, which is formula_se squared below. The mixed model estimates them, and
  loses almost nothing: se_over_formula is near 1, and power_less_formula near 0. Leaving the periods out
  of the model takes the trend over time for an effect of the treatment.
seed: 2007
replicates: 5000

factors:
  clinics: [8, 12, 20]
  icc: [0.01, 0.1]

constants:
  delta: 0.25
  size: 10                      # new patients in each clinic and period
  periods: 5
  # Over the table of clinics by periods, 1 where treated: its sum, and the sums of squares of its margins.
  U: clinics / 4 * (1 + 2 + 3 + 4)
  V: clinics / 4 * (1 + 4 + 9 + 16)
  W: (clinics / 4)^2 * (1 + 4 + 9 + 16)
  within: (1 - icc) / size
  formula_se: >-
    sqrt(clinics * within * (within + periods*icc)
    / ((clinics*U - W) * within + (U^2 + clinics*periods*U - periods*W - clinics*V) * icc))

fixed:
  clinic: rep(seq(clinics), each=periods*size)
  period: rep(rep(seq(periods), each=size), clinics)
  treated: period > 1 + clinic % 4

data:
  y: normal(delta*treated + 0.1*period + normal(0, sqrt(icc), per=clinic), sqrt(1 - icc))

estimands:
  effect: delta

methods:
  hussey_hughes:
    family: normal
    formula: y ~ treated + C(period) + (1 | clinic)
    estimates: {effect: coef.treated}
  without_periods:
    family: normal
    formula: y ~ treated + (1 | clinic)
    estimates: {effect: coef.treated}

measures:
  se_over_formula: sd(estimate) / formula_se
  power_less_formula: mean(p_value < 0.05) - pnorm(delta / formula_se - qnorm(0.975))
