title: Weak instruments
aim: How strong must instruments be before two-stage least squares can be trusted?
notes: |
  The dose shares a hidden cause with the outcome, so least squares is biased at any size. Four instruments
  mend that only if they are strong. The factor f is the first stage's F statistic that a user can expect. Near 2, two-stage
  least squares keeps about half the bias of least squares, and its intervals cover far too seldom. Staiger and
  Stock (1997) ask for 10. Read the median, since weak instruments give heavy tails.
seed: 1997
replicates: 4000

factors:
  n: 200
  f: [2, 5, 10, 50]

constants:
  strength: sqrt((f - 1) / n)

data:
  z1: normal(0, 1)
  z2: normal(0, 1)
  z3: normal(0, 1)
  z4: normal(0, 1)
  hidden: normal(0, 1)
  dose: strength*(z1 + z2 + z3 + z4) + hidden
  y: normal(dose + 0.8*hidden, 0.6)

estimands:
  effect: 1

methods:
  least_squares: &ols
    family: normal
    formula: y ~ dose
    estimator: ols
    estimates: {effect: coef.dose}
  two_stage:
    <<: *ols
    instruments: ~ z1 + z2 + z3 + z4
