title: A misspecified baseline hazard (Morris, White and Crowther 2019)
aim: How do exponential, Weibull and Cox regression estimate a hazard ratio when the hazard is not constant?
notes: |
  At shape 1 the hazard is constant and all three models are right. At shape 1.5 the exponential model
  is wrong, and its estimate is biased towards 0. That also shrinks its spread, so at this effect size
  its MSE is the smallest. Cox regression assumes no shape, and is about as precise as the Weibull model.
seed: 2019
replicates: 16000

factors:
  n: 300
  shape: [1, 1.5]

data:
  trt: bernoulli(0.5)
  death: weibull(rate=0.1*exp(-0.5*trt), shape=shape)
  time: minimum(death, 5)
  died: death <= 5

estimands:
  log_hazard_ratio: -0.5

methods:
  exponential:
    family: exponential
    formula: time ~ trt
    event: died
    estimates: {log_hazard_ratio: coef.trt}
  weibull:
    family: weibull
    formula: time ~ trt
    event: died
    estimates: {log_hazard_ratio: coef.trt}
  cox:
    procedure: cox
    formula: time ~ trt
    event: died
    estimates: {log_hazard_ratio: coef.trt}
