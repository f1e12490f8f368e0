title: Outcomes that are sometimes zero
aim: Amounts of money are often exactly zero, and skewed otherwise. How should we estimate an effect on their mean?
notes: |
  Each outcome is the sum of a Poisson number of gamma payments, which is a Tweedie distribution.
  A larger dispersion makes more zeros. The slope is the effect of x on the log of the mean.

  Two common ways round log(0) both underestimate it. Adding 1 before taking logs estimates
  something else. Dropping the zeros loses the part of the effect that works through whether
  anything is paid. Both biases grow as zeros become common. The Tweedie model keeps the zeros,
  has little bias, and covers about 95%. It is the true model here, with its power known.

  Try next: measure in cents, with log(100 * y + 1). The estimate changes with the unit.
seed: 17
replicates: 1000

factors:
  n: 100
  dispersion: [1, 2, 4]

data:
  x: uniform(-1, 1)
  y: tweedie(mean=exp(1 + x), dispersion=dispersion, power=1.5)
  positive: where(y > 0, y, NA)

estimands:
  slope: 1

methods:
  add_one:
    family: normal
    formula: log(y + 1) ~ x
    estimator: ols
    estimates:
      slope: coef.x
  drop_zeros:
    family: gamma
    formula: positive ~ x
    estimates:
      slope: coef.x
  tweedie:
    family: tweedie
    formula: y ~ x
    hold: {power: 1.5}
    estimates:
      slope: coef.x
