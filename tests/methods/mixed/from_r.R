# Writes linear.csv and generalised.csv from groups.csv. Run it in this folder.
suppressMessages(library(lmerTest))
d <- read.csv("groups.csv")
tight <- list(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))
effects <- c("(1 | g)", "(1 + x | g)", "(1 + x || g)", "(0 + x | g)", "(1 | g/k)", "(1 | g) + (1 | h)",
             "(1 + x | g) + (1 | h)", "(1 | g) + (1 + x | g:k)", "(1 + x | g) + (1 + z | h)", "(1 + x + z | g)")

linear <- function(response, random, reml = TRUE, weighted = FALSE) {
  d$prior <- if (weighted) d$w else 1
  formula <- as.formula(paste(response, "~ t + x + a +", random))
  m <- lmer(formula, d, REML = reml, weights = prior, control = do.call(lmerControl, tight))
  one <- contest1D(m, diag(5)[2, ])
  adjusted <- reml && !weighted
  kr <- if (adjusted) contest1D(m, diag(5)[2, ], ddf = "Kenward-Roger") else rep(NA, 5)
  data.frame(response, random, reml, weighted, boundary = isSingular(m), loglik = c(logLik(m)),
             estimate = one[[1]], se = one[[2]], p_value = one[[5]], sd = sigma(m),
             f_test = contestMD(m, diag(5)[c(2, 4, 5), ])[[6]], kr_se = kr[[2]], kr_p_value = kr[[5]],
             kr_f_test = if (adjusted) contestMD(m, diag(5)[c(2, 4, 5), ], ddf = "Kenward-Roger")[[6]] else NA)
}
rows <- c(lapply(effects, linear, response = "y"), lapply(effects[c(1, 2, 6)], linear, response = "noise"),
          lapply(effects[c(1, 2, 5, 7)], linear, response = "y", reml = FALSE),
          lapply(effects[c(2, 6)], linear, response = "y", weighted = TRUE))
write.csv(do.call(rbind, rows), "linear.csv", row.names = FALSE)

generalised <- function(family, random, nodes = 1) {
  response <- c(bernoulli = "sick", binomial = "cbind(hits, N - hits)", poisson = "count")[[family]]
  m <- glmer(as.formula(paste(response, "~ t + x +", random)), d, if (family == "poisson") poisson else binomial,
             nAGQ = nodes, control = do.call(glmerControl, c(tight, tolPwrss = 1e-13)))
  data.frame(family, random, nodes, loglik = c(logLik(m)), estimate = fixef(m)[["t"]])
}
rows <- c(lapply(effects[c(1, 2, 6)], generalised, family = "bernoulli"), list(generalised("bernoulli", effects[1], 9)),
          lapply(effects[c(3, 5, 7)], generalised, family = "binomial"),
          lapply(effects[c(1, 2, 5, 6, 8)], generalised, family = "poisson"))
write.csv(do.call(rbind, rows), "generalised.csv", row.names = FALSE)
