title: Testing variances before a t test
aim: Does Levene's test make a safe choice between Student's t test and Welch's?
notes: |
  The two groups have the same mean, so each test should reject 5% of the time. Student's test rejects far more
  often where the smaller group varies more, and far less often where it varies less. Levene's test misses a
  moderate difference in most samples of this size, so choosing by it keeps much of that error. Welch's test, used
  every time, stays near 5%, also when the variances are equal. Zimmerman (2004) draws the same conclusion.
seed: 2004
replicates: 40000

factors:
  n: 40
  sd_ratio: [0.33, 0.5, 0.67, 1, 1.5, 2, 3]     # the smaller group's SD over the larger's

fixed:
  arm: rep([0, 1], times=[30, 10])

data:
  y: normal(0, sd_ratio^arm)

estimands:
  difference: {truth: 0, h0: 0}

methods:
  student:
    procedure: t_test
    formula: y ~ arm
    estimates: {difference: coef.arm}
  welch:
    procedure: welch
    formula: y ~ arm
    estimates: {difference: coef.arm}
  levene:
    procedure: levene
    formula: y ~ arm
  pretest:
    choose:
      - {when: levene.p_value.arm < 0.05, use: welch}
      - {use: student}
