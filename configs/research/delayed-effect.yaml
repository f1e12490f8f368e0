title: Hazards that are not proportional
aim: What becomes of the hazard ratio and the log-rank test when a treatment takes months to start working?
notes: |
  From the delay onwards, treatment cuts the hazard by 40%. With no delay the hazards are proportional: Cox
  regression is unbiased, and the log-rank test has more power than a comparison of survival at two years.
  With a delay, Cox regression averages the early ratio of 1 with the later one, and its intervals miss the
  later one. The log-rank test spends power on months in which the arms do not differ, and by a delay of 6
  months survival at two years overtakes it. Restricted means remain unbiased, and keep their meaning: months of
  life gained in two years. But they weigh early differences most, so here they have the least power.
  A Cox model that starts at the delay recovers the later ratio, for anyone who knows the delay in advance.
seed: 2013
replicates: 10000

factors:
  n: 600
  delay: [0, 3, 6, 12]

constants:
  rate: 0.05
  ratio: 0.6
  horizon: 24

fixed:
  arm: rep([0, 1], each=n/2)

data:
  death: piecewise_exponential(rates=[rate, rate * ratio^arm], breaks=[delay])
  end: uniform(24, 30)
  time: minimum(death, end)
  died: death <= end

estimands:
  later_log_ratio: log(ratio)
  survival_gain: exp(-rate*delay) * (exp(-rate*ratio*(horizon - delay)) - exp(-rate*(horizon - delay)))
  months_gained: >-
    exp(-rate*delay) / rate
    * ((1 - exp(-rate*ratio*(horizon - delay))) / ratio - (1 - exp(-rate*(horizon - delay))))

methods:
  cox:
    procedure: cox
    formula: Surv(time, died) ~ arm
    estimates: {later_log_ratio: coef.arm}
  cox_after_delay:
    procedure: cox
    formula: Surv(time, died) ~ arm
    subset: time > delay
    estimates: {later_log_ratio: coef.arm}
  log_rank:
    procedure: log_rank
    formula: Surv(time, died) ~ arm
  kaplan_meier:
    procedure: kaplan_meier
    formula: Surv(time, died) ~ arm
    estimates:
      survival_gain: fit.survival(time=horizon, arm=1) - fit.survival(time=horizon, arm=0)
      months_gained: fit.rmst(time=horizon, arm=1) - fit.rmst(time=horizon, arm=0)
