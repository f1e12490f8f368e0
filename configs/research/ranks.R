# R's signed-rank test, and the estimate and interval that go with it (Hodges and Lehmann, 1963).
hodges_lehmann <- function(data, level, h0) {
  test <- wilcox.test(data$y, mu = h0$centre, conf.int = TRUE, conf.level = level)
  list(centre = list(
    estimate = test$estimate, lower = test$conf.int[1], upper = test$conf.int[2], p_value = test$p.value
  ))
}
