# Studies as someone who knows R writes them at first.
---
title: Two-arm trial
replicates: 1000
factors:
  n: [40, 80]
  effect: [0, 0.5]
data:
  trt: rbinom(n, 1, 0.5)
  y: rnorm(n, mean = effect * trt, sd = 1)
estimands:
  effect: effect
methods:
  lm:
    family: gaussian
    formula: y ~ trt
    estimates:
      effect: fit.trt
---
title: Logistic regression
factors:
  n: [100, 500]
  b1: 0.7
data:
  x: normal(0, 1)
  p: plogis(-1 + b1 * x)
  y: binomial(trials=1, p=p)
estimands:
  log_or: b1
  or: exp(b1)
methods:
  glm:
    family: binomial
    formula: y ~ x
    estimates:
      log_or: fit.beta[1]
      or: exp(fit.beta[1])
---
title: Random intercepts
factors:
  J: [10, 30]
  m: 5
  tau: 0.5
data:
  school: rep(1:J, each=m)
  u: normal(mean=0, sd=tau)[school]
  x: normal(mean=0, sd=1)
  y: 1 + 0.3*x + u + normal(mean=0, sd=1)
estimands:
  slope: 0.3
methods:
  lmer:
    family: normal
    formula: y ~ x + (1|school)
    estimates:
      slope: fit.x
---
title: Cox
factors:
  n: 200
  hr: [1, 1.5]
data:
  trt: binomial(trials=1, p=0.5)
  t: exponential(rate=0.1 * hr^trt)
  c: exponential(rate=0.05)
  time: min(t, c)
  status: t <= c
estimands:
  loghr: log(hr)
methods:
  cox:
    family: cox
    formula: Surv(time, status) ~ trt
    estimates:
      loghr: fit.trt
---
title: Imputation
factors:
  n: 200
data:
  x: normal(mean=0, sd=1)
  y: normal(mean=0.5*x, sd=1)
  miss: binomial(trials=1, p=0.3)
  xobs: ifelse(miss == 1, NA, x)
estimands:
  slope: 0.5
methods:
  cc:
    family: normal
    formula: y ~ xobs
    estimates:
      slope: fit.coef.xobs
  mi:
    family: normal
    formula: y ~ xobs
    impute: mice
    m: 5
    estimates:
      slope: fit.coef.xobs
---
title: Sample size for two proportions
alpha: 0.05
factors:
  n: [100, 200, 400]
  p0: 0.3
  p1: 0.45
data:
  group: rep(c(0, 1), each = n/2)
  y: binomial(trials=1, p=ifelse(group == 1, p1, p0))
estimands:
  power: p1 - p0
methods:
  chisq:
    family: chisq.test
    formula: y ~ group
---
title: Counts with exposure
factors:
  n: 100
  rr: 1.5
data:
  x: bernoulli(0.5)
  years: uniform(min=1, max=5)
  y: negbin(mu=years * rr^x, size=2)
estimands:
  rr: rr
methods:
  pois:
    family: poisson
    formula: y ~ x + offset(log(years))
    estimates:
      rr: exp(fit.x)
  quasi:
    family: quasipoisson
    formula: y ~ x + offset(log(years))
    estimates:
      rr: exp(fit.x)
---
title: Three groups
factors:
  n: 60
data:
  group: rep(c("A", "B", "C"), each=n/3)
  y: normal(mean=ifelse(group == "C", 0.8, 0), sd=1)
estimands:
  CvsA: 0.8
methods:
  anova:
    family: normal
    formula: y ~ group
    estimates:
      CvsA: fit.groupC
---
title: Paired t test
factors:
  n: [10, 20]
  d: 0.5
data:
  pre: normal(mean=10, sd=2)
  post: pre + normal(mean=d, sd=1)
estimands:
  change: d
methods:
  paired:
    family: normal
    formula: post - pre ~ 1
    estimates:
      change: fit.mean
---
title: Interaction
nsim: 500
factors:
  n: 200
  b3: [0, 0.3]
data:
  x: normal(0, 1)
  z: sample(0:1, n, replace=TRUE)
  y: 1 + x + z + b3*x*z + rnorm(n)
estimands:
  interaction: b3
methods:
  lm:
    model: lm
    formula: y ~ x * z
    estimates:
      interaction: coef["x:z"]
---
title: Mean or median
factors:
  n: [10, 50]
data:
  y: t(df=3)
estimands:
  centre: 0
methods:
  mean:
    estimates:
      centre: mean(y)
  median:
    estimates:
      centre: median(y)
---
title: Longitudinal trial
factors:
  subjects: 40
  visits: 4
  n: subjects * visits
data:
  id: rep(1:subjects, each=visits)
  time: rep(0:3, times=subjects)
  trt: as.numeric(id > subjects/2)
  b0: normal(mean=0, sd=1, by=id)
  y: b0 + 0.2*time + 0.3*trt*time + normal(0, 1)
estimands:
  slope_diff: 0.3
methods:
  lmm:
    family: lmer
    formula: y ~ trt*time + (1 | id)
    estimates:
      slope_diff: fit.trt:time
---
title: ANCOVA
factors:
  n: 100
  rho: [0.3, 0.7]
data:
  arm: rep(0:1, n/2)
  base: normal(0, 1)
  y: normal(mean=rho*base + 0.4*arm, sd=sqrt(1 - rho^2))
estimands:
  effect: 0.4
methods:
  ancova:
    formula: y ~ arm + base
    estimates:
      effect: arm
---
title: Correlation
factors:
  n: [20, 50]
  rho: 0.4
data:
  x: normal(mean=0, sd=1)
  y: normal(mean=rho*x, sd=sqrt(1-rho**2))
estimands:
  r: rho
methods:
  pearson:
    family: cor.test
    formula: ~ x + y
    estimates:
      r: fit.estimate
---
title: Power of a t test
seed: 42
replicates: 2000
factors:
  n: [20, 50, 100]
  d: [0.2, 0.5]
data:
  group: rep(c(0,1), length.out=n)
  y: rnorm(n, d*group, 1)
estimands:
  diff: d
methods:
  ttest:
    procedure: t.test
    formula: y ~ group
    var.equal: true
    estimates:
      diff: fit.diff
---
title: Omitted variable
factors:
  n: 100
  rho: [0, 0.5]
data:
  x1: normal(0, 1)
  x2: rho*x1 + sqrt(1-rho^2)*normal(0, 1)
  y: 2 + x1 + x2 + normal(mu=0, sigma=2)
estimands:
  b1: 1
methods:
  full:
    family: gaussian
    formula: y ~ x1 + x2
    estimates:
      b1: fit.b1
  short:
    family: gaussian
    formula: y ~ x1
    estimates:
      b1: coef(fit)["x1"]
---
title: Cluster trial, binary outcome
factors:
  k: [20]
  m: 15
data:
  cluster: rep(1:k, each=m)
  trt: ifelse(cluster <= k/2, 1, 0)
  u: rnorm(k, 0, 0.5)
  y: rbinom(n, 1, plogis(-1 + 0.6*trt + u[cluster]))
estimands:
  logor: 0.6
methods:
  glmm:
    model: glmer
    family: binomial
    formula: y ~ trt + (1|cluster)
    estimates:
      logor: fixef.trt
---
title: Weibull survival, log-rank
factors:
  n: 150
  hr: 0.6
data:
  arm: bernoulli(prob=0.5)
  T: rweibull(n, shape=1.5, scale=10 * hr^(-arm/1.5))
  time: pmin(T, 12)
  event: as.integer(T < 12)
estimands:
  hr: hr
methods:
  cox:
    model: coxph
    formula: Surv(time, event) ~ arm
    estimates:
      hr: exp(coef(arm))
  logrank:
    model: survdiff
    formula: Surv(time, event) ~ arm
---
title: Dropout
factors:
  n: 120
data:
  trt: bernoulli(p=0.5)
  base: normal(mean=0, sd=1)
  full: normal(mean=base + 0.5*trt, sd=1)
  drop: bernoulli(p=plogis(base - 1))
  y: ifelse(drop, NA, full)
estimands:
  effect: 0.5
methods:
  mi:
    family: normal
    formula: y ~ trt + base
    impute:
      m: 10
      method: pmm
    estimates:
      effect: fit.trt
---
title: Dose response
factors:
  n: 8
  N: 20
data:
  dose: seq(0, 3.5, by=0.5)
  dead: binomial(size=N, prob=plogis(-2 + 1.2*dose))
estimands:
  slope: 1.2
methods:
  logit:
    family: binomial(link = "logit")
    formula: cbind(dead, N - dead) ~ dose
    estimates:
      slope: coef.dose
---
title: Sample size
factors:
  n_per_arm: [20, 40, 60]
  delta: 3
  sigma: 6
data:
  arm: rep(c("control", "active"), each=n_per_arm)
  y: normal(mean=delta*(arm == "active"), sd=sigma)
estimands:
  effect: delta
methods:
  lm:
    family: normal
    formula: y ~ arm
    estimates:
      effect: fit.arm
---
title: Wilcoxon against t
factors:
  n: 40
  shift: [0, 0.5]
data:
  g: rep([0, 1], each=n/2)
  y: lognormal(meanlog=shift*g, sdlog=1)
methods:
  wilcox:
    test: wilcox.test
    formula: y ~ g
  t:
    test: t.test
    formula: y ~ g
---
title: Robust standard errors
factors:
  n: [30, 300]
data:
  x: uniform(0, 2)
  y: normal(mean=1 + 2*x, sd=x)
estimands:
  slope: 2
methods:
  robust:
    family: normal
    formula: y ~ x
    se: robust
    estimates:
      slope: fit.slope
---
title: Poisson regression
parameters:
  n: 50
  beta: [0, 0.4]
data:
  x: normal(0, 1)
  y: poisson(lambda=exp(0.5 + beta*x))
estimands:
  beta: beta
methods:
  glm:
    family: poisson
    formula: y ~ x
    estimates:
      beta: fit.x
---
title: Random slopes
factors:
  subjects: 20
  n: 100
data:
  id: rep(seq(1, subjects), each=5)
  time: rep(seq(0, 4), subjects)
  b0: normal(mean=0, sd=1, group=id)
  b1: normal(mean=0, sd=0.3, group=id)
  y: b0 + (0.5 + b1)*time + normal(mean=0, sd=1)
estimands:
  slope: 0.5
methods:
  lme:
    family: normal
    formula: y ~ time
    random: ~ time | id
    estimates:
      slope: fit.time
---
title: One-sample t
factors:
  n: [5, 15]
  mu: 0
data:
  y: exponential(rate=1) - 1 + mu
estimands:
  mu: mu
methods:
  t:
    family: t
    formula: y ~ 1
    estimates:
      mu: fit.mean
---
title: Risk difference
factors:
  n: 200
data:
  trt: rbinom(n, size=1, prob=0.5)
  y: rbinom(n, size=1, prob=0.2 + 0.1*trt)
estimands:
  rd: 0.1
methods:
  raw:
    estimates:
      rd: mean(y[trt == 1]) - mean(y[trt == 0])
---
title: Quadratic
factors:
  n: 60
data:
  x: runif(n, -1, 1)
  y: x + 0.5*x^2 + rnorm(n, sd=0.5)
estimands:
  curve: 0.5
methods:
  lm:
    family: lm
    formula: y ~ x + I(x^2)
    estimates:
      curve: coef["I(x^2)"]
---
title: Age and sex
factors:
  n: 300
data:
  age: round(normal(mean=60, sd=10))
  sex: sample(c("F", "M"), n, replace=TRUE)
  old_man: age > 65 & sex == "M"
  y: bernoulli(p=1/(1 + exp(3 - 0.04*age - 0.5*old_man)))
estimands:
  age: 0.04
methods:
  logistic:
    family: logistic
    formula: y ~ age + old_man
    estimates:
      age: beta.age
---
title: Blood pressure trial
seed: 2024
replicates: 1000
factors:
  n: [60, 120]
  effect: [0, -5]
data:
  treat: sample(c(0, 1), n, replace = TRUE)
  bp0: rnorm(n, 140, 15)
  bp1: 0.7*bp0 + 40 + effect*treat + rnorm(n, 0, 10)
estimands:
  effect: effect
methods:
  change:
    family: gaussian
    formula: I(bp1 - bp0) ~ treat
    estimates:
      effect: fit.treat
  ancova:
    family: gaussian
    formula: bp1 ~ treat + bp0
    estimates:
      effect: fit.treat
---
title: Rare events
factors:
  n: [50, 200]
data:
  smoker: binomial(trials=1, p=0.3)
  cancer: binomial(trials=1, p=plogis(-3 + log(2)*smoker))
estimands:
  odds_ratio: 2
methods:
  logistic:
    family: binomial
    formula: cancer ~ smoker
    estimates:
      odds_ratio: exp(fit.coef.smoker)
---
title: Pupils in classes
factors:
  classes: [10, 25]
  pupils: 20
  icc: [0.05, 0.2]
data:
  class: rep(1:classes, each=pupils)
  u: rnorm(classes, 0, sqrt(icc))
  ses: rnorm(classes*pupils)
  score: 0.2*ses + u[class] + rnorm(classes*pupils, 0, sqrt(1-icc))
estimands:
  ses: 0.2
methods:
  lmer:
    family: gaussian
    formula: score ~ ses + (1 | class)
    estimates:
      ses: fit.ses
---
title: Survival with a covariate
factors:
  n: 250
data:
  age: normal(mean=0, sd=1)
  t_event: exponential(rate=0.1*exp(0.4*age))
  t_cens: uniform(min=0, max=15)
  time: pmin(t_event, t_cens)
  status: ifelse(t_event <= t_cens, 1, 0)
estimands:
  beta: 0.4
methods:
  cox:
    family: coxph
    formula: time ~ age
    status: status
    estimates:
      beta: fit.age
---
title: Missing covariate
factors:
  n: 150
  p_miss: [0.1, 0.4]
data:
  x: normal(mean=0, sd=1)
  y: normal(mean=1 + x, sd=1)
  x_obs: ifelse(runif(n) < p_miss, NA, x)
estimands:
  slope: 1
methods:
  complete_case:
    family: normal
    formula: y ~ x_obs
    estimates:
      slope: fit.x_obs
  mice:
    family: normal
    formula: y ~ x_obs
    impute: true
    estimates:
      slope: fit.x_obs
---
title: Unequal variances
factors:
  n1: 10
  n2: 30
  ratio: [1, 4]
data:
  g: c(rep(0, n1), rep(1, n2))
  y: normal(mean=0, sd=ifelse(g == 0, ratio, 1))
estimands:
  diff: 0
methods:
  welch:
    method: t.test
    formula: y ~ g
  pooled:
    method: t.test
    var.equal: TRUE
    formula: y ~ g
---
title: Overdispersed counts
factors:
  n: 80
  theta: [1, 10]
data:
  x: normal(0, 1)
  y: rnbinom(n, size=theta, mu=exp(1 + 0.3*x))
estimands:
  b: 0.3
methods:
  poisson:
    family: poisson
    formula: y ~ x
    estimates:
      b: coef(x)
  nb:
    family: negative.binomial
    formula: y ~ x
    estimates:
      b: coef(x)
---
title: Crossover
factors:
  subjects: [12, 24]
data:
  id: rep(1:subjects, each=2)
  drug: rep(c(0, 1), times=subjects)
  person: normal(mean=0, sd=2)[id]
  y: person + 0.8*drug + normal(mean=0, sd=1)
estimands:
  drug: 0.8
methods:
  mixed:
    family: normal
    formula: y ~ drug + (1|id)
    REML: true
    estimates:
      drug: fit.fixef.drug
---
title: Coverage for a mean
factors:
  n: [5, 10, 30]
  mu: 10
  sigma: 2
data:
  y: normal(mu, sigma)
estimands:
  mean: mu
  variance: sigma^2
methods:
  normal:
    family: normal
    formula: y ~ 1
    estimates:
      mean: fit.mu
      variance: fit.sigma^2
---
title: Collinearity
factors:
  n: 50
  r: [0, 0.9]
data:
  x1: normal(mean=0, sd=1)
  x2: normal(mean=r*x1, sd=sqrt(1 - r^2))
  y: normal(mean=x1 + x2, sd=1)
estimands:
  beta1: 1
  beta2: 1
methods:
  ols:
    family: normal
    formula: y ~ x1 + x2
    estimates:
      beta1: fit.beta1
      beta2: fit.beta2
---
title: One-way ANOVA
factors:
  n: 45
  spread: [0, 0.5]
data:
  dose: rep(1:3, each=n/3)
  y: normal(mean=spread*dose, sd=1)
methods:
  anova:
    model: aov
    formula: y ~ factor(dose)
---
title: Measurement error
factors:
  n: 200
  error_sd: [0, 0.5, 1]
data:
  x: normal(mean=0, sd=1)
  w: x + normal(mean=0, sd=error_sd)
  y: 2*x + normal(mean=0, sd=1)
estimands:
  slope: 2
methods:
  naive:
    family: normal
    formula: y ~ w
    estimates:
      slope: fit.coef[2]
---
title: Before and after
factors:
  n: [15, 30]
data:
  before: normal(mean=100, sd=15)
  after: before + normal(mean=3, sd=8)
  d: after - before
estimands:
  gain: 3
methods:
  paired:
    family: t.test
    formula: d ~ 1
    estimates:
      gain: fit.mean
---
title: Bootstrap of a median
factors:
  n: 25
data:
  y: rexp(n, 1)
estimands:
  median: log(2)
methods:
  boot:
    estimates:
      median: median(y)
    ci: bootstrap
---
title: Weight loss trial
replicates: 500
factors:
  n: [50, 100]
  loss: [0, 2]
data:
  diet: rbinom(n, 1, 0.5)
  start: rnorm(n, mean=90, sd=12)
  end: start - loss*diet + rnorm(n, sd=4)
estimands:
  loss: -loss
methods:
  adjusted:
    model: lm(end ~ diet + start)
    estimates:
      loss: coef["diet"]
---
title: Probit or logit
factors:
  n: 400
data:
  x: runif(n, -2, 2)
  y: as.numeric(0.8*x + rnorm(n) > 0)
estimands:
  b: 0.8
methods:
  probit:
    family: binomial
    link: probit
    formula: y ~ x
    estimates:
      b: fit.x
---
title: Multicentre trial
factors:
  centres: 12
  per_centre: [10, 30]
data:
  centre: rep(1:centres, each = per_centre)
  trt: rbinom(centres * per_centre, 1, 0.5)
  re: rnorm(centres, sd = 0.7)
  y: re[centre] + 0.4 * trt + rnorm(centres * per_centre)
estimands:
  trt: 0.4
methods:
  random:
    model: lmer
    formula: y ~ trt + (1 | centre)
    estimates:
      trt: fit.trt
  fixed:
    model: lm
    formula: y ~ trt + factor(centre)
    estimates:
      trt: fit.trt
---
title: Time to relapse
factors:
  n: [100, 200]
  HR: 0.65
data:
  drug: rep(c(0, 1), n/2)
  relapse: rexp(n, rate = log(2)/12 * HR^drug)
  months: pmin(relapse, 24)
  relapsed: relapse <= 24
estimands:
  logHR: log(HR)
methods:
  cox:
    family: cox
    formula: Surv(months, relapsed) ~ drug
    estimates:
      logHR: fit.coef["drug"]
  logrank:
    family: logrank
    formula: Surv(months, relapsed) ~ drug
---
title: Mean imputation
factors:
  n: 100
data:
  x: normal(mean=0, sd=1)
  y: normal(mean=x, sd=1)
  xm: ifelse(runif(n) < 0.3, NA, x)
  xi: ifelse(is.na(xm), mean(xm, na.rm=TRUE), xm)
estimands:
  slope: 1
methods:
  mean_imp:
    family: normal
    formula: y ~ xi
    estimates:
      slope: fit.xi
  mi:
    family: normal
    formula: y ~ xm
    impute: xm
    estimates:
      slope: fit.xm
---
title: t test under skew
factors:
  n: [10, 40, 160]
data:
  group: rep(c("a", "b"), each=n/2)
  y: rchisq(n, df=2)
estimands:
  difference: 0
methods:
  t:
    test: t_test
    formula: y ~ group
    estimates:
      difference: fit.difference
---
title: Sample size for a slope
power: 0.8
factors:
  n: [40, 80, 160]
data:
  x: normal(mean=0, sd=1)
  y: normal(mean=0.3*x, sd=1)
estimands:
  slope: 0.3
methods:
  lm:
    family: normal
    formula: y ~ x
    estimates:
      slope: fit.beta_x
---
title: Seizure counts
factors:
  patients: 30
  n: 120
data:
  id: rep(1:patients, each=4)
  trt: id %% 2
  frailty: normal(mean=0, sd=0.5, by=id)
  seizures: poisson(lambda=exp(1 - 0.4*trt + frailty))
estimands:
  log_rr: -0.4
methods:
  gee:
    model: geeglm
    family: poisson
    formula: seizures ~ trt
    id: id
    corstr: exchangeable
    estimates:
      log_rr: fit.trt
---
title: Costs
factors:
  n: 100
data:
  trt: bernoulli(0.5)
  cost: rgamma(n, shape=2, scale=500*exp(0.3*trt))
estimands:
  ratio: exp(0.3)
methods:
  gamma:
    family: Gamma(link="log")
    formula: cost ~ trt
    estimates:
      ratio: exp(fit.trt)
  loglinear:
    family: gaussian
    formula: log(cost) ~ trt
    estimates:
      ratio: exp(fit.trt)
---
title: A proportion
factors:
  n: [20, 100]
  p: [0.1, 0.5]
data:
  y: binomial(trials=1, p=p)
estimands:
  prevalence: p
methods:
  wald:
    family: binomial
    formula: y ~ 1
    estimates:
      prevalence: fit.p
---
title: Confounding
factors:
  n: 500
data:
  z: normal(mean=0, sd=1)
  a: binomial(trials=1, p=plogis(z))
  y: normal(mean=a + z, sd=1)
estimands:
  ate: 1
methods:
  crude:
    family: normal
    formula: y ~ a
    estimates:
      ate: fit.a
  adjusted:
    family: normal
    formula: y ~ a + z
    estimates:
      ate: fit.a
---
title: Factorial
factors:
  n: 80
data:
  A: rep(c(0, 1), each=n/2)
  B: rep(c(0, 1), times=n/2)
  y: A + B + 0.5*A*B + rnorm(n)
estimands:
  AB: 0.5
methods:
  lm:
    family: normal
    formula: y ~ A*B
    estimates:
      AB: fit.A_B
---
title: Variance components
factors:
  groups: 15
  n: 90
data:
  g: rep(1:groups, each=6)
  y: rnorm(groups, 0, 2)[g] + rnorm(n)
estimands:
  between_sd: 2
  within_sd: 1
methods:
  reml:
    family: normal
    formula: y ~ 1 + (1|g)
    estimates:
      between_sd: fit.sd.g
      within_sd: fit.sigma
---
title: Small tables
factors:
  n: [20, 60]
data:
  exposed: rep(0:1, each=n/2)
  ill: rbinom(n, 1, 0.3)
methods:
  fisher:
    method: fisher.test
    formula: ill ~ exposed
  chisq:
    method: chisq.test
    formula: ill ~ exposed
---
title: Heavy tails in regression
iterations: 1000
factors:
  n: 30
  df: [3, 30]
data:
  x: seq(0, 1, length.out=n)
  y: 1 + 2*x + rt(n, df)
estimands:
  intercept: 1
  slope: 2
methods:
  ols:
    family: normal
    formula: y ~ x
    estimates:
      intercept: fit.intercept
      slope: fit.slope
---
title: Three two-sample tests
seed: 1
replicates: 2000
factors:
  n1: 10
  n2: [10, 40]
  sd2: [1, 3]
  n: n1 + n2
data:
  group: rep(c(0, 1), times = c(n1, n2))
  y: normal(mean=0, sd=ifelse(group == 1, sd2, 1))
estimands:
  difference: 0
methods:
  student: {test: t.test, formula: y ~ group, var.equal: true}
  welch: {test: t.test, formula: y ~ group}
  wilcoxon: {test: wilcox.test, formula: y ~ group}
---
title: Intervals for a proportion
seed: 2
replicates: 5000
factors:
  n: [10, 30, 100]
  p: [0.05, 0.2, 0.5]
data:
  y: bernoulli(p)
estimands:
  p: p
methods:
  wald: {family: binomial, formula: y ~ 1, link: identity, interval: wald, estimates: {p: coef.Intercept}}
  wilson: {test: prop.test, formula: y ~ 1, correct: false}
  exact: {test: binom.test, formula: y ~ 1}
---
title: Firth
seed: 3
replicates: 2000
factors:
  n: [30, 60, 200]
  beta: log(2)
data:
  x1: normal(0, 1)
  x2: bernoulli(0.3)
  y: binomial(size=1, prob=plogis(-1 + beta*x1 + 0.5*x2))
estimands:
  logOR: beta
methods:
  ml: {family: binomial, formula: y ~ x1 + x2, estimates: {logOR: coef.x1}}
  firth: {family: binomial, formula: y ~ x1 + x2, estimator: firth, estimates: {logOR: coef.x1}}
---
title: Baseline adjustment
seed: 4
replicates: 2000
factors:
  n: 100
  rho: [0.2, 0.5, 0.8]
  effect: [0, 5]
data:
  arm: rep(0:1, each = n/2)
  baseline: normal(mean=50, sd=10)
  followup: normal(mean=50 + rho*(baseline - 50) + effect*arm, sd=10*sqrt(1 - rho^2))
  change: followup - baseline
estimands:
  effect: effect
methods:
  post: {family: normal, formula: followup ~ arm, estimator: ols, estimates: {effect: coef.arm}}
  change: {family: normal, formula: change ~ arm, estimator: ols, estimates: {effect: coef.arm}}
  ancova: {family: normal, formula: followup ~ arm + baseline, estimator: ols, estimates: {effect: coef.arm}}
---
title: Cluster trial four ways
seed: 5
replicates: 1000
factors:
  clusters: [10, 30]
  m: 20
  icc: [0.01, 0.1]
  n: clusters * m
data:
  cluster: rep(1:clusters, each = m)
  treat: cluster %% 2
  u: normal(mean=0, sd=sqrt(icc), per=cluster)
  y: normal(mean=0.3*treat + u, sd=sqrt(1 - icc))
estimands:
  effect: 0.3
methods:
  naive: {family: normal, formula: y ~ treat, estimator: ols, estimates: {effect: coef.treat}}
  sandwich: {family: normal, formula: y ~ treat, estimator: ols, se: cluster, cluster: cluster, estimates: {effect: coef.treat}}
  mixed: {family: normal, formula: y ~ treat + (1 | cluster), estimator: reml, estimates: {effect: coef.treat}}
  gee: {family: normal, formula: y ~ treat, estimator: gee, id: cluster, corstr: exchangeable, estimates: {effect: coef.treat}}
---
title: Dropout
seed: 6
replicates: 1000
factors:
  n: [100, 300]
  hr: [1, 0.7]
data:
  trt: bernoulli(0.5)
  t: exponential(rate=0.1*hr^trt)
  cens: uniform(min=0, max=30)
  time: pmin(t, cens, 24)
  status: as.numeric(t <= pmin(cens, 24))
estimands:
  loghr: log(hr)
methods:
  cox: {family: cox, formula: Surv(time, status) ~ trt, estimates: {loghr: coef.trt}}
  logrank: {test: logrank, formula: Surv(time, status) ~ trt}
---
title: Counts with effort
seed: 7
replicates: 1000
factors:
  n: 60
  theta: [0.5, 2, 10]
data:
  habitat: sample(c("forest", "meadow", "wetland"), n, replace = TRUE)
  effort: uniform(1, 5)
  count: negative_binomial(mu=effort*exp(1 + 0.5*(habitat == "meadow")), size=theta)
estimands:
  meadow: 0.5
methods:
  poisson: {family: poisson, formula: count ~ habitat + offset(log(effort)), estimates: {meadow: coef.habitatmeadow}}
  quasi: {family: quasipoisson, formula: count ~ habitat + offset(log(effort)), estimates: {meadow: coef.habitatmeadow}}
  negbin: {family: negative_binomial, formula: count ~ habitat + offset(log(effort)), estimates: {meadow: coef.habitatmeadow}}
  logged: {family: normal, formula: log((count + 1)/effort) ~ habitat, estimator: ols, estimates: {meadow: coef.habitatmeadow}}
---
title: Few studies
seed: 8
replicates: 2000
factors:
  k: [3, 5, 20]
  tau2: [0, 0.1]
  n: k
data:
  vi: uniform(0.02, 0.2)
  yi: normal(mean=0.4, sd=sqrt(vi + tau2))
estimands:
  mu: 0.4
methods:
  fixed: {family: meta, formula: yi ~ 1, variance: vi, estimator: fixed, estimates: {mu: coef.intercept}}
  dl: {family: meta, formula: yi ~ 1, variance: vi, estimator: DL, estimates: {mu: coef.intercept}}
  hksj: {family: meta, formula: yi ~ 1, variance: vi, estimator: reml, test: knha, estimates: {mu: coef.intercept}}
---
title: Missing covariate
seed: 9
replicates: 500
factors:
  n: 300
data:
  z: normal(mean=0, sd=1)
  x: normal(mean=0.5*z, sd=1)
  y: normal(mean=1 + 0.5*x + 0.5*z, sd=1)
  miss: bernoulli(plogis(-1.5 + y))
  xobs: ifelse(miss == 1, NA, x)
estimands:
  b: 0.5
methods:
  full: {family: normal, formula: y ~ x + z, estimator: ols, estimates: {b: coef.x}}
  cc: {family: normal, formula: y ~ xobs + z, estimator: ols, estimates: {b: coef.xobs}}
  mi: {family: normal, formula: y ~ xobs + z, estimator: ols, missing: mi, imputations: 20, estimates: {b: coef.xobs}}
---
title: Propensity weights
seed: 10
replicates: 1000
factors:
  n: 500
  confounding: [0, 0.5, 1]
data:
  age: normal(mean=0, sd=1)
  sex: bernoulli(0.5)
  a: bernoulli(plogis(confounding*age + 0.3*sex))
  y: 2*a + age + 0.5*sex + normal(mean=0, sd=1)
estimands:
  ate: 2
methods:
  crude: {family: normal, formula: y ~ a, estimator: ols, estimates: {ate: coef.a}}
  adjusted: {family: normal, formula: y ~ a + age + sex, estimator: ols, estimates: {ate: coef.a}}
  iptw: {family: normal, formula: y ~ a, estimator: ols, propensity: a ~ age + sex, se: hc0, estimates: {ate: coef.a}}
---
title: Skewed bootstrap
seed: 11
replicates: 1000
factors:
  n: [10, 30, 100]
data:
  y: lognormal(meanlog=0, sdlog=1)
estimands:
  mean: exp(0.5)
  median: 1
methods:
  t: {family: normal, formula: y ~ 1, estimator: ols, estimates: {mean: coef.(Intercept)}}
  percentile: {estimates: {mean: mean(y), median: median(y)}, interval: bootstrap, B: 499}
  bca: {estimates: {mean: mean(y), median: median(y)}, interval: bca, B: 499}
---
title: Two-way ANOVA
seed: 12
replicates: 1000
factors:
  per_cell: [10, 20, 40]
  n: 6*per_cell
  d: [0, 0.8]
data:
  drug: gl(2, 3*per_cell, labels = c("placebo", "active"))
  dose: factor(rep(1:3, length.out = n))
  y: rnorm(n, mean = 0.3*(drug == "active") + d*(drug == "active")*(dose == 3), sd = 1)
methods:
  anova: {family: normal, formula: y ~ drug*dose, estimator: ols, test: drug:dose}
---
title: Growth curves
seed: 13
replicates: 500
factors:
  subjects: [30, 60]
  visits: 5
  n: subjects*visits
data:
  id: rep(1:subjects, each = visits)
  time: rep(0:(visits - 1), times = subjects)
  trt: rbinom(subjects, 1, 0.5)[id]
  b0: rnorm(subjects, 0, 2)[id]
  b1: rnorm(subjects, 0, 0.5)[id]
  y: normal(mean=10 + b0 + (1 + b1 + 0.4*trt)*time, sd=1)
estimands:
  interaction: 0.4
methods:
  intercepts: {family: normal, formula: y ~ trt*time + (1 | id), estimates: {interaction: coef.trt:time}}
  slopes: {family: normal, formula: y ~ trt*time + (time | id), df: satterthwaite, estimates: {interaction: coef.trt:time}}
---
title: Attenuation
seed: 14
replicates: 2000
factors:
  n: [20, 100]
  rho: 0.5
  reliability: seq(0.6, 1, by = 0.2)
data:
  x, y: mvnormal(mean=[0, 0], cov=[[1, rho], [rho, 1]])
  xo: sqrt(reliability)*x + sqrt(1 - reliability)*normal(0, 1)
  yo: sqrt(reliability)*y + sqrt(1 - reliability)*normal(0, 1)
estimands:
  rho: rho
methods:
  pearson: {test: cor.test, formula: ~ xo + yo}
  spearman: {test: cor.test, formula: ~ xo + yo, method: spearman}
  corrected: {estimates: {rho: cor(xo, yo)/reliability}}
---
title: Own instrumental variables
seed: 15
replicates: 1000
factors:
  n: 200
  strength: [0.1, 0.5]
data:
  z: normal(0, 1)
  u: normal(0, 1)
  x: strength*z + u + normal(0, 1)
  y: 0.5*x + u + t(df=5)
estimands:
  beta: 0.5
methods:
  ols: {family: normal, formula: y ~ x, estimator: ols, estimates: {beta: coef.x}}
  iv: {python: iv.py, function: tsls, estimates: {beta: estimate}}
measures: [bias, rmse, coverage, median_bias]
---
title: Student against Welch against Wilcoxon with unequal variances and sizes
seed: 2
replicates: 2000
factors:
  n: 40
  ratio: [1, 3]
  delta: [0, 0.8]
data:
  group: rep(c("control", "treated"), times=c(30, 10))
  y: rnorm(n, mean=ifelse(group == "treated", delta, 0), sd=ifelse(group == "treated", ratio, 1))
estimands:
  difference: delta
methods:
  student: {procedure: student, formula: y ~ group}
  welch: {procedure: welch, formula: y ~ group}
  wilcoxon: {procedure: wilcoxon, formula: y ~ group}
---
title: Power of Cox and log-rank with staggered entry and dropout
seed: 4
replicates: 2000
factors:
  n: [200, 400]
  hr: 0.7
data:
  arm: rbinom(n, 1, 0.5)
  t: rweibull(n, shape=1.5, scale=24 * hr^(-arm/1.5))
  cens: pmin(runif(n, 24, 36), rexp(n, 0.005))
  time: pmin(t, cens)
  status: as.numeric(t <= cens)
estimands:
  loghr: log(hr)
methods:
  cox:
    procedure: cox
    formula: Surv(time, status) ~ arm
    estimates: {loghr: coef.arm}
  logrank:
    procedure: logrank
    formula: Surv(time, status) ~ arm
---
title: Overdispersed counts on transects of different length
seed: 5
replicates: 2000
factors:
  n: 60
  theta: [0.5, 5]
data:
  length: runif(n, 1, 5)
  cover: runif(n)
  count: rnbinom(n, mu=length*exp(0.2 + 0.8*cover), size=theta)
estimands:
  slope: 0.8
methods:
  poisson: {family: poisson, formula: count ~ cover + offset(log(length)), estimates: {slope: coef.cover}}
  quasi: {family: quasipoisson, formula: count ~ cover + offset(log(length)), estimates: {slope: coef.cover}}
  negbin: {family: negbin, formula: count ~ cover + offset(log(length)), estimates: {slope: coef.cover}}
---
title: Cluster randomised trial, and the estimate of the ICC
seed: 6
replicates: 1000
factors:
  clusters: [10, 30]
  m: 20
  icc: 0.05
  n: clusters * m
data:
  school: rep(1:clusters, each=m)
  treat: school %% 2
  u: normal(0, sqrt(icc), per=school)
  y: normal(0.3*treat + u, sqrt(1 - icc))
estimands:
  effect: 0.3
  icc: icc
methods:
  naive: {family: normal, formula: y ~ treat, estimator: ols, estimates: {effect: coef.treat}}
  sandwich: {family: normal, formula: y ~ treat, estimator: ols, se: cluster, cluster: school, estimates: {effect: coef.treat}}
  mixed: {family: normal, formula: y ~ treat + (1 | school), estimator: reml, estimates: {effect: coef.treat, icc: icc}}
---
title: Fixed against random effects with few studies
seed: 7
replicates: 2000
factors:
  k: [5, 20]
  tau2: [0, 0.1]
data:
  vi: runif(k, 0.02, 0.2)
  yi: rnorm(k, 0.4, sqrt(tau2 + vi))
estimands:
  mu: 0.4
methods:
  fixed: {procedure: meta, yi: yi, vi: vi, method: FE, estimates: {mu: coef.Intercept}}
  dl: {procedure: meta, yi: yi, vi: vi, method: DL, estimates: {mu: coef.Intercept}}
  hksj: {procedure: meta, yi: yi, vi: vi, method: REML, test: knha, estimates: {mu: coef.Intercept}}
---
title: Wald, Wilson and exact intervals for a proportion
seed: 11
replicates: 5000
factors:
  n: [20, 100]
  p: [0.05, 0.5]
data:
  y: rbinom(n, 1, p)
estimands:
  prop: p
methods:
  wald: {procedure: proportion, formula: y ~ 1, interval: wald}
  wilson: {procedure: proportion, formula: y ~ 1, interval: wilson}
  exact: {procedure: binom.test, formula: y ~ 1}
---
title: Power of one-way ANOVA and Kruskal-Wallis for three fertilisers
seed: 12
replicates: 2000
factors:
  plots: [5, 10]
  n: 3*plots
data:
  fertiliser: factor(rep(c("A", "B", "C"), each=plots))
  yield: rnorm(n, mean=c(10, 11, 13)[fertiliser], sd=2)
methods:
  anova: {procedure: anova, formula: yield ~ fertiliser}
  kruskal: {procedure: kruskal, formula: yield ~ fertiliser}
---
title: Attenuation of a correlation by unreliable measures
seed: 13
replicates: 2000
factors:
  n: 80
  rho: 0.4
  reliability: [0.6, 0.9, 1]
data:
  tx: rnorm(n)
  ty: rho*tx + sqrt(1 - rho^2)*rnorm(n)
  x: sqrt(reliability)*tx + sqrt(1 - reliability)*rnorm(n)
  y: sqrt(reliability)*ty + sqrt(1 - reliability)*rnorm(n)
estimands:
  r: rho
methods:
  pearson: {procedure: pearson, formula: ~ x + y, estimates: {r: cor}}
  spearman: {procedure: spearman, formula: ~ x + y, estimates: {r: cor}}
---
title: Repeated binary outcome, GLMM against GEE for the treatment by time interaction
seed: 14
replicates: 500
factors:
  subjects: 60
  visits: 4
data:
  id: rep(1:subjects, each=visits)
  time: rep(0:(visits - 1), times=subjects)
  trt: bernoulli(0.5, per=id)
  b: normal(0, 1, per=id)
  y: rbinom(subjects*visits, 1, plogis(-0.5 + 0.1*time + 0.4*trt*time + b))
estimands:
  interaction: 0.4
methods:
  glmm:
    family: binomial
    formula: y ~ trt*time + (1 | id)
    estimates: {interaction: coef.trt:time}
  gee:
    family: binomial
    formula: y ~ trt*time
    estimator: gee
    id: id
    corstr: exchangeable
    estimates: {interaction: coef.trt:time}
