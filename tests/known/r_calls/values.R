# Runs each R call of docs/r-calls.md, and writes data.csv and values.csv. Run it from this folder.
for (package in c("MASS", "sandwich", "ivreg", "pscl", "lmerTest", "geepack", "mmrm", "metafor", "survival", "mice"))
  suppressMessages(library(package, character.only = TRUE))

# With its default tolerance, glmer stops short of Laplace's approximation in the third digit.
glmer <- function(...) lme4::glmer(..., control = glmerControl(tolPwrss = 1e-13))

set.seed(1)
d <- local({
  n <- 120
  id <- rep(1:30, each = 4)
  visit <- rep(1:4, 30)
  arm <- id %% 2
  z <- rnorm(n)
  x <- 0.6 * z + rnorm(n)
  u <- rnorm(30)[id]
  y <- 0.3 * x + 0.4 * arm + u + rnorm(30, sd = 0.5)[id] * x + rnorm(n)
  N <- 5 + rpois(n, 3)
  round(digits = 4, data.frame(
    id, visit, arm, z, x, y, N,
    w = runif(n, 0.5, 2),
    sick = rbinom(n, 1, plogis(0.4 * x + 1.2 * u)),
    k = rbinom(n, N, plogis(0.15 * x)),
    count = rnbinom(n, size = 4, mu = exp(1.2 + 0.15 * x)) * rbinom(n, 1, plogis(1.5 - 0.5 * z)),
    grade = findInterval(0.4 * x + rlogis(n), c(-1, 0, 1)),
    time = rexp(n, exp(0.2 * x)),
    died = rbinom(n, 1, 0.8),
    partial = ifelse(runif(n) < 0.25, NA, y)
  ))
})
write.csv(d, "data.csv", row.names = FALSE)

# The estimate, SE and p-value of x, or of what a test compares. A draw gives its mean and SD.
values <- function(fit) {
  if (is.matrix(fit)) return(c(NA, sqrt(fit["x", "x"]), NA))
  if (is.numeric(fit)) return(c(mean(fit), sd(fit), NA))
  switch(class(fit)[1],
    anova = c(NA, NA, fit[2, "Pr(>F)"]),
    survdiff = c(NA, NA, fit$pvalue),
    htest = if (is.null(fit$stderr)) c(NA, NA, fit$p.value) else c(fit$statistic * fit$stderr, fit$stderr, fit$p.value),
    mipo = unlist(summary(fit)[2, c("estimate", "std.error", "p.value")]),
    polr = c(coef(summary(fit))["x", 1:2], NA),
    rma.uni = unlist(coef(summary(fit))["x", c("estimate", "se", "pval")]),
    coxph = c(coef(fit), sqrt(vcov(fit)), coef(summary(fit))["x", "Pr(>|z|)"]),
    {
      table <- coef(summary(fit))
      row <- unlist((if (inherits(fit, "zeroinfl")) table$count else table)["x", ])
      row[c(1, 2, length(row))]
    }
  )
}

rows <- grep("^\\| `", readLines("../../../docs/r-calls.md"), value = TRUE)
calls <- gsub("\\|", "|", sub("^\\| `([^`]*)`.*", "\\1", rows), fixed = TRUE)
factors <- transform(d, id = factor(id), visit = factor(visit))
found <- t(sapply(calls, function(call) {
  scope <- list(n = 1e6, d = if (startsWith(call, "mmrm")) factors else d)
  capture.output(fit <- eval(str2lang(call), scope))
  signif(unname(values(fit)), 7)
}))
write.csv(data.frame(call = calls, estimate = found[, 1], se = found[, 2], p_value = found[, 3]), "values.csv", row.names = FALSE)
