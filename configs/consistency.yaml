title: Consistency and asymptotic normality
aim: How does the sampling distribution of a maximum-likelihood estimate change as the sample grows?
notes: |
  The estimate of an exponential rate is 1 over the mean waiting time. At n = 5 it is 25% too
  large on average, and skewed to the right. As n grows it closes in on the truth, which is
  consistency. Once n is large, four times the data halve its spread.

  Its shape changes too: (estimate - truth)/SE tends to the standard normal. At n = 5 nearly every
  interval that misses lies below the truth. By n = 1280 the misses are close to 2.5% on each side.

  Try next: draw y from gamma(mean=1/rate, shape=4), and delete the theory, which is for
  exponential data. The model is now wrong, yet the estimate is still consistent. Is its SE right?
seed: 5
replicates: 10000

factors:
  n: [5, 20, 80, 320, 1280]

constants:
  rate: 2

data:
  y: exponential(rate)

estimands:
  rate: rate

methods:
  ml:
    family: exponential
    formula: y ~ 1
    estimates:
      rate: fit.rate

theory:
  - {measure: bias, value: rate / (n - 1)}
  - {measure: empirical_se, value: rate * n / (n - 1) / sqrt(n - 2)}
