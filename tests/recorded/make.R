# Records R's answers for test_families.py, test_effects.py and test_comparison.py. Run in this folder: Rscript make.R
# Debian packages: r-recommended r-cran-{jsonlite,pscl,car,sandwich,emmeans,ordinal,statmod,glmmtmb}
suppressMessages({library(MASS); library(mgcv); library(emmeans); library(sandwich)})
options(warn = -1)
example <- function(name) read.csv(file.path("../../data", paste0(name, ".csv")), stringsAsFactors = TRUE, na.strings = "")
tight <- glm.control(1e-13, 200)
se <- function(V) sqrt(diag(V))
R <- list()

articles <- example("articles"); births <- example("birthwt"); sprays <- example("sprays"); quine <- example("quine")
wine <- transform(example("wine"), rating = factor(rating, c("none", "slight", "some", "much", "intense")))
women <- transform(example("women_at_work"), partic = factor(partic, c("not.work", "parttime", "fulltime")))
prestige <- example("prestige"); claims <- example("claims")

hurdle <- pscl::hurdle(art ~ fem + kid5 + ment | ment, articles, dist = "negbin", reltol = 1e-14)
inflated <- pscl::zeroinfl(art ~ fem + kid5 + ment | ment, articles, link = "probit", reltol = 1e-14)
exposed <- pscl::hurdle(claims ~ age + offset(log(years)), claims, reltol = 1e-14)
R$hurdle_counts <- predict(hurdle, type = "prob")[1, 1:5]
R$hurdle_hc0 <- se(sandwich(pscl::hurdle(art ~ fem + kid5 + ment | ment, articles, reltol = 1e-14)))
R$hurdle_means <- summary(emmeans(hurdle, "fem"))$emmean
R$hurdle_exposure <- coef(exposed)
R$inflated_probit <- coef(inflated)
R$inflated_counts <- predict(inflated, type = "prob")[1, 1:5]
R$inflated_ment_effect <- mean(predict(inflated, transform(articles, ment = ment + 1e-4)) - fitted(inflated)) / 1e-4

ordered <- ordinal::clm(rating ~ temp + contact, data = wine)
R$ordinal_profile <- confint(profile(ordered, step.warn = 0, nsteps = 40))
R$ordinal_cluster <- se(vcovCL(polr(rating ~ temp + contact, wine, Hess = TRUE, control = list(reltol = 1e-14)), wine$judge, "HC0"))[1:2]
R$ordinal_band <- do.call(cbind, predict(ordered, interval = TRUE)[c("fit", "lwr", "upr")])[1, , drop = FALSE]
R$ordinal_terms <- drop1(ordered, test = "Chisq")$LRT[-1]
nominal <- nnet::multinom(partic ~ hincome * children, women, reltol = 1e-15, maxit = 1000, trace = FALSE)
R$multinomial_terms <- car::Anova(nominal)[["LR Chisq"]]
R$multinomial_means <- summary(emmeans(nominal, ~ partic | children))$prob

at <- function(p) {
  m <- glm(cost ~ age + area + offset(log(years)), statmod::tweedie(p, 0), claims, control = tight)
  optimize(function(s) sum(ldTweedie(claims$cost, fitted(m), p, exp(s))[, 1]), c(0, 8), maximum = TRUE, tol = 1e-8)$objective
}
R$tweedie_profile <- sapply(c(1.2, 1.5, 1.8), at)
R$tweedie_power <- optimize(at, c(1.1, 1.9), maximum = TRUE, tol = 1e-7)$maximum
R$tweedie_density <- sapply(c(1.1, 1.5, 1.9), function(p) ldTweedie(c(0, 0.3, 2, 40), rep(2, 4), p, 0.7)[, 1])

smooth <- function(m, column) {
  term <- predict(m, type = "terms", se.fit = TRUE); label <- paste0("s(", column, ")")
  list(edf = I(summary(m)$edf), scale = m$sig2, p = I(summary(m)$s.pv), curve = term$fit[1:5, label], se = term$se.fit[1:5, label])
}
R$smooth_reml <- smooth(gam(prestige ~ s(income) + s(women) + education, data = prestige, method = "REML"), "income")
R$smooth_gcv <- smooth(gam(income ~ s(education) + s(women), Gamma("log"), prestige), "education")
R$smooth_theta <- gam(art ~ s(ment) + fem, nb(), articles, method = "REML")$family$getTheta(TRUE)
R$smooth_aic <- AIC(gam(accel ~ s(times, k = 20), data = example("motorcycle"), method = "REML"))
hair <- xtabs(Freq ~ Hair + Eye + Sex, example("hair_and_eyes"))
R$log_linear <- sapply(list(list(1, 2, 3), list(1:2, 3), list(1:2, c(1, 3)), list(1:2, c(1, 3), 2:3)),
  function(margins) loglin(hair, margins, eps = 1e-9, iter = 200, print = FALSE)$lrt)

pairwise <- function(m, by, adjust) summary(pairs(emmeans(m, by), adjust = adjust), infer = TRUE)[c(2, 3, 5, 6, 8)]
counts <- glm(count ~ spray, poisson, sprays, control = tight)
linear <- lm(prestige ~ type * education + log(income), prestige)
R$tukey_poisson <- as.matrix(pairwise(counts, "spray", "tukey"))
R$holm_poisson <- as.matrix(pairwise(counts, "spray", "holm"))
R$tukey_linear <- as.matrix(pairwise(linear, "type", "tukey"))
R$trends <- as.matrix(summary(emtrends(linear, "type", "education"))[2:3])
R$prediction <- predict(linear, prestige[1:3, ], interval = "prediction")
R$robust_terms <- car::Anova(linear, white.adjust = "hc3")$F[1:4]
R$robust_means <- summary(emmeans(linear, "type", vcov. = vcovHC(linear, "HC3")))$lower.CL
logistic <- glm(low ~ lwt + factor(race) + smoke, binomial, births, control = tight)
R$two_valued_means <- summary(emmeans(logistic, "race"), type = "response")$prob
R$errors <- sapply(paste0("HC", 0:3), function(type) se(vcovHC(logistic, type)), simplify = FALSE)
R$newey_west <- se(NeweyWest(glm(killed ~ petrol + law, poisson, example("vans"), control = tight), lag = 4, prewhite = FALSE))
R$cluster_hc1 <- se(vcovCL(glm(y ~ trt + age, quasipoisson, example("epilepsy"), control = tight), ~subject, "HC1"))
risk <- regrid(emmeans(glm(low ~ factor(race), binomial, births, control = tight), "race"), "log")
R$risk_ratios <- as.matrix(confint(contrast(risk, "trt.vs.ctrl", adjust = "none"), type = "response")[c(2, 5, 6)])
dose <- dose.p(glm(cbind(died, total - died) ~ dose, binomial, example("beetles"), control = tight), p = c(0.5, 0.9))
R$dose <- cbind(c(dose), attr(dose, "SE"))

full <- glm(low ~ age + lwt + factor(race) + smoke + ptl + ht + ui + ftv, binomial, births, control = tight)
path <- function(m) list(steps = I(trimws(as.character(m$anova$Step[-1]))), aic = AIC(m))
R$step_aic <- path(step(full, ~ . + age:ftv + smoke:ui + lwt:ht, trace = 0))
R$step_bic <- path(step(full, k = log(189), trace = 0))
R$drop_one <- as.matrix(drop1(glm(Days ~ Eth * Age + Sex, poisson, quine, control = tight), test = "LRT")[-1, 3:4])
R$add_one <- as.matrix(add1(logistic, ~ . + age + ht, test = "LRT")[-1, 3:4])
ratio <- 2 * c(logLik(glm.nb(count ~ spray, sprays)) - logLik(counts))
R$boundary <- c(ratio, pchisq(ratio, 1, lower.tail = FALSE) / 2)

motorcycle <- example("motorcycle"); huge <- read.csv("../files/one_huge_count.csv")
shown <- function(m) c(deviance(m), m$rank)
R$polynomial_products <- shown(glm(prestige ~ poly(income, 7) * poly(education, 7), data = prestige))
R$polynomial_products_counts <- shown(glm(art ~ poly(phd, 10) * poly(ment, 10), poisson, articles, control = tight))
R$polynomial_products_hurdle <- c(logLik(pscl::hurdle(art ~ poly(phd, 4) * poly(ment, 4), articles, reltol = 1e-14)))
R$raw_polynomial <- shown(glm(accel ~ poly(times, 20, raw = TRUE), data = motorcycle))
R$logistic_leverage <- hatvalues(glm(low ~ lwt + smoke, binomial, births, control = tight))[1:8]
# glm.nb finds no start here, so the likelihood is climbed directly. The intercept's limits hold θ, as confint does.
loss <- function(a, b, theta) if (min(a + b * huge$x) <= 0) 1e10 else -2 * sum(dnbinom(huge$y, theta, mu = (a + b * huge$x)^2, log = TRUE))
top <- optim(c(0, 100, -2), function(p) loss(p[1], p[2], exp(p[3])), control = list(reltol = 1e-15, maxit = 1e4))
rise <- function(a) optimize(function(b) loss(a, b, exp(top$par[3])), max(-a / huge$x) + c(0, 400), tol = 1e-10)$objective - top$value - qchisq(0.95, 1)
R$huge_count <- c(top$par[1], uniroot(rise, top$par[1] - c(60, 0), tol = 1e-9)$root, uniroot(rise, top$par[1] + c(1500, 2e4), tol = 1e-9)$root)

shaped <- function(m, column = 1) list(log_likelihood = c(logLik(m)), edf = I(summary(m)$edf), eta = as.matrix(predict(m))[1:6, column])
graded <- transform(prestige, share = prestige / 100, grade = findInterval(prestige, c(30, 45, 60)) + 1)
ozone <- na.omit(example("airquality")[c("Ozone", "Temp", "Wind")])
R$smooth_by_level <- shaped(gam(prestige ~ type + s(income, by = type, k = 5), data = prestige, method = "REML"))
R$smooth_by_number <- shaped(gam(prestige ~ s(women, by = education), data = prestige, method = "REML"))
R$smooth_beta <- shaped(gam(share ~ s(income) + s(education), betar, graded, method = "REML"))
R$smooth_student <- shaped(gam(prestige ~ s(income) + women, scat(min.df = 0.01), prestige, method = "REML"))
R$smooth_ordinal <- shaped(gam(grade ~ s(income) + s(women), ocat(R = 4), graded, method = "REML"))
R$smooth_multinomial <- shaped(gam(list(I(pmin(art, 2)) ~ s(ment), ~ s(ment)), multinom(K = 2), articles))
R$smooth_hurdle <- shaped(gam(list(art ~ s(ment) + kid5, ~ s(ment) + kid5), ziplss, articles))
R$smooth_spread <- shaped(gam(list(accel ~ s(times, k = 20), ~ s(times)), gaulss(b = 0), motorcycle))
R$smooth_shape <- shaped(gam(list(Ozone ~ s(Temp) + s(Wind), ~Temp), gammals(link = list("identity", "identity")), ozone))
provinces <- example("provinces"); cbpp <- example("cbpp")
share <- glmmTMB::glmmTMB(farming ~ schooling + catholic, provinces, glmmTMB::beta_family(), dispformula = ~catholic)
R$beta_profile <- confint(share, 2, method = "uniroot")[1:2]
R$beta_prediction <- with(predict(share, provinces[1, ], se.fit = TRUE), plogis(fit + c(0, -1, 1) * qnorm(0.975) * se.fit))
R$beta_spread_test <- unlist(anova(update(share, dispformula = ~1), share)[2, c("Chisq", "Pr(>Chisq)")], use.names = FALSE)
R$beta_terms <- drop1(share, test = "Chisq")$LRT[-1]
R$truncated_means <- predict(glmmTMB::glmmTMB(art ~ ment, example("authors"), glmmTMB::truncated_nbinom2), type = "response")[c(1, 5, 640)]
R$beta_binomial_precision <- sigma(glmmTMB::glmmTMB(cbind(incidence, size - incidence) ~ period, cbpp, glmmTMB::betabinomial))

lines <- sapply(R, jsonlite::toJSON, auto_unbox = TRUE, digits = I(9))
writeLines(c("{", paste0('"', names(R), '": ', lines, c(rep(",", length(R) - 1), "")), "}"), "values.json")
