# Records R's answers for test_validation_designs.py. Run in this folder: Rscript validation_designs.R
# Debian packages: r-cran-{jsonlite,survival}
library(survival)
example <- function(name) read.csv(file.path("../../data", paste0(name, ".csv")), stringsAsFactors = TRUE, na.strings = "")
wald <- function(value, variance) value + c(0, -1, 1) * qnorm(0.975) * sqrt(drop(variance))
slope <- function(m) wald(coef(m)[["eta"]], vcov(m)["eta", "eta"])
ranking <- function(found) wald(found$concordance[[1]], found$var)
R <- list()

veterans <- example("veterans"); odd <- seq_len(nrow(veterans)) %% 2 == 1
old <- veterans[odd, ]; new <- veterans[!odd, ]; horizon <- 100
at_horizon <- function(risk) {
  ended <- new$died == 1 & new$days <= horizon
  weight <- rttright(Surv(pmin(days, horizon + 1), died == 1 | days >= horizon) ~ 1, new); weight <- weight / sum(weight)
  list(brier = sum(weight * (ended - risk)^2),
    observed_to_predicted = (1 - summary(survfit(Surv(days, died) ~ 1, new), times = horizon)$surv) / mean(risk))
}
m <- coxph(Surv(days, died) ~ karnofsky + cell + strata(treatment), old); new$eta <- predict(m, new, reference = "sample")
R$cox <- c(list(concordance = ranking(concordance(Surv(days, died) ~ eta + strata(treatment), new, reverse = TRUE)),
  calibration_slope = slope(coxph(Surv(days, died) ~ eta + strata(treatment), new))),
  at_horizon(1 - summary(survfit(m, new), times = horizon)$surv))
m <- survreg(Surv(days, died) ~ karnofsky + cell, old); new$eta <- predict(m, new, type = "lp")
below <- psurvreg(new$days, new$eta, m$scale)
R$weibull <- c(list(concordance = ranking(concordance(Surv(days, died) ~ eta, new)),
  calibration_slope = slope(survreg(Surv(days, died) ~ eta, new)),
  log_score = mean(log(ifelse(new$died == 1, dsurvreg(new$days, new$eta, m$scale), 1 - below)))),
  at_horizon(psurvreg(horizon, new$eta, m$scale)))
curve <- summary(survfit(Surv(days, died) ~ 1, new), times = horizon); R$kaplan_meier <- c(1 - curve$surv, curve$std.err)

late <- function(d) transform(d, entry = floor(days * (age %% 3) / 4)); m <- coxph(Surv(entry, days, died) ~ karnofsky + cell, late(old))
new <- late(new); new$eta <- predict(m, new)
R$start <- list(concordance = ranking(concordance(Surv(entry, days, died) ~ eta, new, reverse = TRUE)),
  calibration_slope = slope(coxph(Surv(entry, days, died) ~ eta, new)))

affairs <- example("affairs"); odd <- seq_len(nrow(affairs)) %% 2 == 1; new <- affairs[!odd, ]
m <- survreg(Surv(affairs, affairs > 0, type = "left") ~ age + rating, affairs[odd, ], dist = "gaussian"); new$eta <- predict(m, new)
R$tobit <- list(concordance = ranking(concordance(Surv(-affairs, affairs > 0) ~ eta, new, reverse = TRUE)),
  calibration_slope = slope(survreg(Surv(affairs, affairs > 0, type = "left") ~ eta, new, dist = "gaussian")),
  log_score = with(new, mean(ifelse(affairs > 0, dnorm(affairs, eta, m$scale, log = TRUE), pnorm(0, eta, m$scale, log.p = TRUE)))))

women <- example("infertility"); odd <- women$set %% 2 == 1; new <- women[!odd, ]
m <- clogit(case ~ spontaneous + induced + strata(set), women[odd, ]); new$eta <- drop(as.matrix(new[names(coef(m))]) %*% coef(m))
R$matched <- list(concordance = concordance(case ~ eta + strata(set), new)$concordance[[1]],
  calibration_slope = coef(clogit(case ~ eta + strata(set), new))[[1]],
  log_score = clogit(case ~ eta + strata(set), new, init = 1, iter.max = 0)$loglik[[1]] / length(unique(new$set)))

# Verweij and van Houwelingen's partial likelihood, leaving out one row at a time.
few <- veterans[1:30, ]; f <- Surv(days, died) ~ karnofsky
R$partial <- mean(sapply(1:30, function(i) { m <- coxph(f, few[-i, ]); coxph(f, few, init = coef(m), iter.max = 0)$loglik[[1]] - m$loglik[[2]] }))

writeLines(jsonlite::toJSON(R, auto_unbox = TRUE, digits = I(9)), "validation_designs.json")
