# What survival and nlme give for the models of tests/designs.py, which come as JSON on the standard input.
suppressMessages({ library(survival); library(nlme) })
figures <- function(b, V, ...) list(estimate = unname(b), std_error = unname(sqrt(diag(V)))[seq_along(b)], ...)

censored <- function(job, d) {
  args <- list(as.formula(job$formula), d); if (!is.null(job$weights)) args$weights <- d$w
  if (job$family == "binomial") {
    m <- do.call("clogit", c(args, eps = 1e-11))
    return(figures(coef(m), vcov(m), log_likelihood = m$loglik[2]))
  }
  if (job$family != "cox") {
    m <- do.call("survreg", c(args, list(dist = job$family, control = survreg.control(200, 1e-13))))
    return(figures(coef(m), vcov(m), log_likelihood = m$loglik[2], sigma = m$scale))
  }
  args <- c(args, list(control = coxph.control(1e-11, iter.max = 100), x = TRUE)); m <- do.call("coxph", args)
  robust <- do.call("coxph", c(args, list(cluster = d$year)))
  figures(coef(m), vcov(m), log_likelihood = m$loglik[2], concordance = m$concordance[["concordance"]],
          hazards = unname(cox.zph(m)$table[, "chisq"]), robust = unname(sqrt(diag(vcov(robust)))))
}

correlated <- function(job, d) {
  d <- d[order(d$id, d$t), ]; is_mixed <- grepl("|", job$formula, fixed = TRUE)
  args <- list(as.formula(sub(" + (1 | id)", "", job$formula, fixed = TRUE)), d, method = if (is.null(job$method)) "REML" else "ML")
  is_ar1 <- startsWith(job$correlation, "ar1")
  if (is_ar1) args$correlation <- (if (all(d$t %% 1 == 0)) corAR1 else corCAR1)(0.3, form = ~ t | id)
  else args[c("correlation", "weights")] <- list(corSymm(form = ~ t | id), varIdent(form = ~ 1 | t))
  m <- if (is_mixed) do.call("lme", c(args, list(random = ~ 1 | id, control = lmeControl(msMaxIter = 500))))
       else do.call("gls", c(args, list(control = glsControl(msMaxIter = 500))))
  found <- figures(if (is_mixed) fixef(m) else coef(m), vcov(m), log_likelihood = as.numeric(logLik(m)), aic = AIC(m))
  if (is_ar1) c(found, phi = coef(m$modelStruct$corStruct, unconstrained = FALSE)[[1]], sigma = m$sigma) else found
}

answers <- lapply(jsonlite::fromJSON(file("stdin"), simplifyVector = FALSE), function(job)
  tryCatch((if (is.null(job$correlation)) censored else correlated)(job, read.csv(job$path)),
           warning = function(w) NULL, error = function(e) NULL))
cat(jsonlite::toJSON(answers, auto_unbox = TRUE, digits = NA, null = "null"))
