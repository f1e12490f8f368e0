title: What a seed means
seed: 20270102
replicates: 24
factors:
  n: 24
  shift: [0, 0.5]
constants:
  shares: [0.2, 0.3, 0.5]
  label: low
covariates: {file: people.csv, resample: true}
fixed:
  clinic: rep(seq(6), each=4)
  arm: rep(["a", "b"], length=n)
  dose: uniform(0, 1)
data:
  function: functions.py:make
  normal: normal(shift + dose, 1) + normal(0, 0.5, per=clinic)
  bernoulli: bernoulli(expit(dose - 0.5))
  binomial: binomial(trials=5, p=0.4)
  poisson: Poisson(exp(dose))
  beta_binomial: beta_binomial(6, 0.4, 0.3)
  extended: extended_beta_binomial(6, 0.4, -0.03)
  negative: negative_binomial(mean=3, size=2)
  lognormal: lognormal(0, 0.5)
  gamma: gamma(mean=2, shape=3)
  truncated: truncated_normal(0, 1, lower=-1, upper=2)
  tweedie: tweedie(2, 1, 1.5)
  categorical: categorical(shares)
  multinomial: multinomial(4, shares)
  exponential: exponential(2)
  weibull: weibull(rate=1, shape=1.5)
  uniform: uniform(-1, 1)
  beta: beta(2, 3)
  student: t(5)
  chi: chisq(3)
  pair: mvnormal([0, 1], [[1, 0.3], [0.3, 2]])
  series: ar1(0.5)
  logistic: scipy.logistic(loc=0, scale=1)
  once: normal(0, 1, per=replicate)
  gaps: where(bernoulli(0.2) and label == "low" and 0 < dose <= 2, NA, normal + age/50)
estimands:
  centre: 0
  slope: {truth: 1, h0: 0.5}
  average: {truth: {average: lognormal^2, rows: 2000}}
  limit: {truth: {limit: wrong, rows: 2000}}
methods:
  wrong:
    family: poisson
    formula: negative ~ dose
    estimator: quasi
    estimates: {limit: coef.Intercept}
  totals: {function: "functions.py:totals"}
  jittered: {function: "functions.py:jittered"}
  global_state: {function: "functions.py:global_state"}
  many: {function: "functions.py:many"}
  rows:
    family: normal
    formula: gaps ~ dose + arm + I(age > 40)
    interval: bootstrap
    resamples: 39
    estimates:
      slope: coef.dose
      centre: fit.mean(dose=0.5, arm="a", age=30)
    tests: {arms: gaps ~ dose}
  scaled:
    family: normal
    formula: gaps ~ scale(dose)
    sd: ~ dose
    interval: bootstrap
    resamples: 19
    estimates: {slope: sd_coef.dose}
  clusters:
    family: normal
    formula: normal ~ dose
    estimator: ols
    se: cluster(clinic)
    interval: bootstrap
    resamples: 39
    estimates: {slope: coef.dose}
    fallback: rows
  parametric:
    family: binomial
    formula: binomial ~ dose + offset(shift)
    trials: 5
    link: probit
    interval: bootstrap
    resampling: parametric
    resamples: 39
    estimates: {slope: coef.dose}
  held:
    family: gamma
    formula: gamma ~ C(categorical)
    hold: {shape: 3}
    interval: bootstrap
    resampling: parametric
    resamples: 19
    estimates: {average: fit.mean(categorical=2)}
  own_likelihood:
    family:
      function: functions.py:laplace
      parameters: {centre: real, scale: positive}
      start: {scale: 1}
    hold: {scale: 1}
    formula: student ~ 1
    interval: bootstrap
    resamples: 19
    estimates: {centre: fit.centre}
