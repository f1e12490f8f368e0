title: The mean against a rank estimate, with a method in R
aim: What does the Hodges-Lehmann estimate lose when the data are normal, and gain when their tails are heavy?
notes: |
  This study needs R: ranks.R calls its wilcox.test. In large samples the Hodges-Lehmann estimate has 95% of the
  mean's efficiency for normal data, and 190% for a t on 3 degrees of freedom. Both intervals keep their coverage,
  but under heavy tails the signed-rank test has more power than the t test.
seed: 1963
replicates: 2000

factors:
  n: 30
  tails: [normal, heavy]

data:
  y: 0.5 + where(tails == "normal", normal(0, 1), t(3))

estimands:
  centre: {truth: 0.5, h0: 0}

methods:
  mean:
    family: normal
    formula: y ~ 1
    estimator: ols
    estimates: {centre: coef.Intercept}
  hodges_lehmann:
    function: ranks.R:hodges_lehmann
