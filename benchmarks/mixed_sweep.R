# The other half of mixed_sweep.py: fit each listed model as a user of lme4 or glmmTMB would.
suppressMessages({library(lmerTest); library(glmmTMB)})
setwd(commandArgs(TRUE)[1])
families <- list(binomial = binomial, poisson = poisson, negative_binomial = nbinom2, gamma = Gamma,
  zero_inflated_poisson = poisson, hurdle_negative_binomial = truncated_nbinom2, beta = beta_family, beta_binomial = betabinomial)

fit <- function(m, d) {
  f <- as.formula(m$formula)
  if (m$family == "gaussian") return(lmer(f, d, weights = w, REML = m$method != "ml"))
  if (m$nodes > 1) return(lme4::glmer(f, d, families[[m$family]](m$link), nAGQ = m$nodes))
  two_part <- grepl("zero|hurdle", m$family)
  glmmTMB(f, d, families[[m$family]](if (two_part) "log" else m$link), ziformula = if (two_part) ~1 else ~0)
}

models <- read.csv("models.csv")
answers <- lapply(split(models, models$seed), function(m) {
  d <- read.csv(paste0(m$seed, ".csv")); w <<- d$w; said <- ""
  found <- tryCatch(withCallingHandlers({
    model <- suppressMessages(fit(m, d)); table <- coef(summary(model))
    row <- (if (is.list(table)) table$cond else table)["x", ]
    value <- if (inherits(model, "glmmTMB")) -model$fit$objective else as.numeric(logLik(model))
    # Under quadrature, glmer leaves out the saturated model's likelihood.
    if (m$nodes > 1) value <- value + sum(if (m$family == "poisson") dpois(d$y, d$y, TRUE) else dbinom(d$y, d$n, d$y / d$n, TRUE))
    c(value, row[1:2], row["df"])
  }, warning = function(w) { said <<- conditionMessage(w); invokeRestart("muffleWarning") }),
  error = function(e) { said <<- conditionMessage(e); rep(NA, 4) })
  data.frame(seed = m$seed, t(setNames(found, c("log_likelihood", "estimate", "std_error", "df"))), said = said)
})
write.csv(do.call(rbind, answers), "answers.csv", row.names = FALSE)
