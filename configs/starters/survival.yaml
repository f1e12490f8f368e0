title: Survival times, with censoring
aim: How well does a Cox model estimate a hazard ratio, and with what power?
seed: 1
replicates: 1000

factors:
  n: [100, 300]
  hazard_ratio: [1, 0.7]

fixed:
  arm: rep([0, 1], each=n/2)

data:
  death: exponential(rate=0.2 * hazard_ratio^arm)
  last_seen: uniform(low=2, high=6)
  time: minimum(death, last_seen)
  died: death <= last_seen

estimands:
  log_hazard_ratio: log(hazard_ratio)

methods:
  cox:                       # R's coxph()
    procedure: cox
    formula: Surv(time, died) ~ arm
    estimates:
      log_hazard_ratio: coef.arm
  exponential:
    family: exponential
    formula: Surv(time, died) ~ arm
    estimates:
      log_hazard_ratio: coef.arm
