title: Three arms against one control
aim: How often does a trial with several comparisons claim an effect that is not there?
notes: |
  Each of three arms is tested against the same control. Where no arm works, each test has a type I error of 5%,
  but some arm looks significant in 12% of trials: less than the 14% of three independent tests, because the
  control is shared. Bonferroni's correction keeps that below 5%. Where the third arm works, the family-wise
  error is that of the other two, and the correction costs power.
seed: 1955
replicates: 20000

factors:
  n: 120
  effect: [0, 0.4, 0.8]

fixed:
  arm: rep(["control", "first", "second", "third"], each=n/4)

data:
  y: normal(effect * (arm == "third"), 1)

estimands: {first: 0, second: 0, third: effect}

methods:
  t_tests:
    family: normal
    formula: y ~ arm
    estimator: ols
    estimates:
      first: coef["arm[first]"]
      second: coef["arm[second]"]
      third: coef["arm[third]"]

measures:
  familywise_error: mean(minimum(p_value.first, p_value.second, where(effect == 0, p_value.third, 1)) < 0.05)
  bonferroni_error: mean(minimum(p_value.first, p_value.second, where(effect == 0, p_value.third, 1)) < 0.05/3)
  bonferroni_rejection: mean(p_value < 0.05/3)
