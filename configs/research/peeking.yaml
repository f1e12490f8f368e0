title: Peeking at the data
aim: What is the type I error if one tests five times, and stops at the first significant result?
notes: |
  Each look has a 5% chance of a false alarm, and five looks together have 14.2% (Armitage, McPherson and Rowe
  1969). Pocock (1977) mends that by asking for p < 0.0158 at every look. Where there is an effect, stopping
  early saves patients, but the estimate is then too large.
seed: 1969
replicates: 20000

factors:
  n: 100
  delta: [0, 0.3]

fixed:
  patient: seq(n)

data:
  y: normal(delta, 1)

estimands:
  mean: delta

methods:
  last: &test {family: normal, formula: y ~ 1, hold: {sd: 1}, estimates: {mean: coef.Intercept}}
  first: {<<: *test, subset: patient <= 0.2*n}
  second: {<<: *test, subset: patient <= 0.4*n}
  third: {<<: *test, subset: patient <= 0.6*n}
  fourth: {<<: *test, subset: patient <= 0.8*n}
  peeking:
    choose:
      - {when: first.p_value.mean < 0.05, use: first}
      - {when: second.p_value.mean < 0.05, use: second}
      - {when: third.p_value.mean < 0.05, use: third}
      - {when: fourth.p_value.mean < 0.05, use: fourth}
      - {use: last}
