# Fits each model that against_r.py has written, as tightly as R can. Where R finds no start, it gets ours.
suppressMessages({library(jsonlite); library(MASS)})
answer <- function(case, start = NULL) {
  rows <- read.csv(case$file, stringsAsFactors = TRUE)
  if (!case$weighted) rows$w <- 1
  control <- glm.control(epsilon = 1e-10, maxit = 300)
  formula <- as.formula(case$formula, env = environment())
  family <- switch(case$family, gamma = "Gamma", inverse_gaussian = "inverse.gaussian", case$family)
  link <- if (case$link == "inverse_squared") "1/mu^2" else case$link
  # Several restarts, since a smaller epsilon would also stop glm from seeing aliased columns.
  for (round in 1:8) {
    fit <- if (family == "negative_binomial") {
      do.call(glm.nb, list(formula, rows, weights = quote(w), start = start, link = link, control = control))
    } else {
      glm(formula, do.call(family, list(link = link)), rows, weights = w, start = start, control = control)
    }
    if (!anyNA(coef(fit)) && family != "negative_binomial") control$epsilon <- 1e-15
    if (round == 1) converged <- fit$converged
    start <- ifelse(is.na(coef(fit)), 0, coef(fit))
  }
  table <- coef(summary(fit))
  list(
    estimate = unname(table[, 1]), std_error = unname(table[, 2]), deviance = deviance(fit), aic = AIC(fit),
    null_deviance = fit$null.deviance, settled = (fit$converged || converged) && !fit$boundary && is.null(fit$th.warn)
  )
}
settled <- function(...) tryCatch(if ((found <- suppressWarnings(answer(...)))$settled) found, error = function(e) NULL)
answers <- lapply(read_json("cases.json"), function(case) {
  if (is.null(found <- settled(case))) c(settled(case, unlist(case$start)), list(helped = TRUE)) else found
})
write_json(answers, "answers.json", auto_unbox = TRUE, digits = NA, na = "null", null = "null")
