# Records R's answers for test_errors.py. Run in this folder: Rscript errors.R
# Debian packages: r-cran-{jsonlite,clubsandwich,survey}
suppressMessages({library(clubSandwich); library(survey)})
options(warn = -1)
example <- function(name) read.csv(file.path("../../data", paste0(name, ".csv")), stringsAsFactors = TRUE, na.strings = "")
tight <- glm.control(1e-13, 200)
R <- list()

clustered <- function(data, formula, family, cluster, term, weights = NULL) {
  d <- na.omit(example(data)); d$w <- if (is.null(weights)) 1 else d[[weights]]
  m <- glm(as.formula(formula), family, d, weights = w, control = tight)
  V <- vcovCR(m, d[[cluster]], "CR2"); each <- coef_test(m, V); X <- model.matrix(m)
  joint <- Wald_test(m, constrain_zero(which(attr(X, "assign") == match(term, labels(terms(m))))), V, test = "HTZ")
  row <- linear_contrast(m, V, X[7, , drop = FALSE])
  list(data = data, formula = formula, family = tolower(family$family), link = family$link, cluster = cluster,
       weights = weights, term = term, std_error = each$SE, df = each$df_Satt, statistic = joint$Fstat,
       p_value = joint$p_val, row_7 = c(row$CI_L, row$CI_U))
}
R$clustered <- list(
  clustered("birthwt", "low ~ lwt + factor(race)", binomial(), "ftv", "factor(race)"),
  clustered("birthwt", "low ~ lwt + factor(race)", binomial("cloglog"), "age", "factor(race)"),
  clustered("birthwt", "bwt ~ smoke + factor(race)", gaussian(), "age", "factor(race)", "lwt"),
  clustered("articles", "art ~ ment + factor(kid5)", poisson(), "phd", "factor(kid5)"),
  clustered("articles", "art ~ poly(ment, 2) + fem", poisson(), "kid5", "poly(ment, 2)"),
  clustered("airquality", "Ozone ~ poly(Wind, 2) + Temp", Gamma(), "Day", "poly(Wind, 2)"),
  clustered("cbpp", "cbind(incidence, size - incidence) ~ factor(period)", binomial(), "herd", "factor(period)"),
  clustered("quine", "Days ~ Age + Eth + Sex", poisson(), "Age", "Sex"),
  clustered("epilepsy", "I(y + 1) ~ factor(subject) + factor(period)", poisson(), "subject", "factor(period)")
)

births <- transform(example("birthwt"), unit = age %% 4)
design <- svydesign(~unit, strata = ~race, weights = ~lwt, data = births, nest = TRUE)
summed <- function(m) list(estimate = unname(coef(m)), std_error = unname(SE(m)), df = m$df.residual)
whole <- svyglm(ftv ~ smoke + factor(ptl > 0) * ui, design, family = quasipoisson(), control = tight)
R$survey <- summed(whole)
R$survey_subgroup <- summed(svyglm(bwt ~ smoke, subset(design, age >= 27), control = tight))
R$survey_term <- drop(regTermTest(svyglm(bwt ~ smoke + poly(age, 2), design), ~ poly(age, 2))$p)
R$survey_ordinal <- summed(svyolr(factor(pmin(ftv, 2)) ~ smoke + age, design))[1:2]

writeLines(jsonlite::toJSON(R, auto_unbox = TRUE, digits = I(9), null = "null"), "errors.json")
