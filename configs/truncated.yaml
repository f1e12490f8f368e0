title: Truncated outcomes
aim: Only outcomes above a cutoff are ever recorded. Can we still learn the slope in the whole population?
notes: |
  Truncation removes the low outcomes, and most of all where x is small. That flattens the line,
  so least squares underestimates the slope. With the cutoff at 0, the centre of the outcomes,
  it finds under 40% of the true slope, and its interval almost never covers.

  The truncated normal likelihood allows for what cannot be seen. It has little bias, and its
  coverage stays near 95%. The price is a standard error that grows as the cutoff rises.

  Try next: set n to 20 and the cutoff to 2. Some samples now have no maximum-likelihood estimate:
  look at the infinite rate.
seed: 16
replicates: 2000

factors:
  n: 200
  cutoff: [-3, -2, -1, 0]

data:
  x: uniform(-1, 1)
  y: truncated_normal(mean=x, sd=1, lower=cutoff)

estimands:
  slope: 1

methods:
  ols:
    family: normal
    formula: y ~ x
    estimator: ols
    estimates:
      slope: coef.x
  truncated:
    family: truncated_normal
    formula: y ~ x
    lower: cutoff
    estimates:
      slope: coef.x
