trivial <- function(data) list(mean = list(estimate = 0, se = 1, lower = -2, upper = 2, p_value = 0.5))
