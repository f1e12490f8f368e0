title: Subjects crossed with items
aim: Which random effects does a test of the condition need, when each subject responds to each item?
notes: |
  Each item belongs to one of two conditions, and the condition does nothing on average. Items differ, and so
  do subjects in how the condition affects them. Taking the items as fixed (Clark, 1973) rejects too often,
  and more often the more subjects there are. Random intercepts alone are not enough once subjects differ in
  their slopes. The model with every effect that the design allows (Barr and others, 2013) keeps its level.
seed: 1973
replicates: 1000

factors:
  subjects: [12, 24]
  slope_sd: [0, 0.8]

constants:
  items: 16

fixed:
  subject: rep(seq(subjects), each=items)
  item: rep(seq(items), subjects)
  condition: item % 2 - 0.5

data:
  slope: normal(0, slope_sd, per=subject)
  y: normal(slope*condition + normal(0, 0.7, per=subject) + normal(0, 0.3, per=item), 1)

estimands:
  effect: 0

methods:
  subjects_only:
    family: normal
    formula: y ~ condition + (1 + condition | subject)
    estimates: {effect: coef.condition}
  intercepts_only:
    family: normal
    formula: y ~ condition + (1 | subject) + (1 | item)
    estimates: {effect: coef.condition}
  maximal:
    family: normal
    formula: y ~ condition + (1 + condition | subject) + (1 | item)
    estimates: {effect: coef.condition}
