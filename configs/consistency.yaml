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

questions:
  - ask: From 5 waiting times, is the ML estimate of the rate right on average?
    choices: [It is too small, It is right, It is too large]
    correct: It is too large
    answer: >-
      By 25%. The mean wait is unbiased, but 1 over it is not. Press Pin and raise n: the histogram closes in on
      the truth.
    set: {n: 5}
  - ask: With 80 waiting times the estimates have an SD of 0.23. What is it with 320?
    choices: [0.23, 0.11, 0.06]
    correct: 0.11
    answer: >-
      Four times the data halve the spread. Press z: measured in its own SE, the error is close to standard
      normal. The estimate over its SE is not, since it grows with n.
    set: {n: 320}
