# Rebuilds designs.txt: R's model matrix for formulas that test its rules. Run in this folder: Rscript designs.R
library(splines); library(jsonlite)
d <- read.csv("data/birthwt.csv")[c(1:20, 170:189), c("bwt", "age", "lwt", "race", "smoke", "ftv")]
d$race <- factor(d$race, labels = c("a", "b", "c")); d$smoke <- factor(d$smoke, labels = c("no", "yes")); d$old <- d$age > 22
sides <- c("race * smoke", "race:smoke", "0 + race:smoke", "race / age", "age:race + smoke", "smoke + age:race - 1",
  "0 + age + race + smoke", "(age + lwt + race)^2", "(age + lwt + smoke)^3 - age:lwt", "race %in% smoke + smoke", ". - ftv",
  "old * age", "I(age > 25) + I(lwt/10)", "poly(age, 3) * smoke", "poly(lwt, 2, raw = TRUE)", "ns(age, df = 4)", "ns(lwt, 1)",
  "ns(age, knots = c(20, 25), Boundary.knots = c(18, 30))", "bs(lwt, df = 6)", "bs(age, degree = 2, df = 4)",
  "scale(age) + scale(lwt, scale = FALSE)", "relevel(race, ref = \"c\")", "factor(ftv) + log(lwt, 10)", "-1 + 1 + age",
  "I(-age^2) + I(2^-ftv) + I(age - mean(age))", "I(race == \"b\" | age >= 30) + I(race %in% c(\"a\", \"c\"))",
  "smoke:race + race", "age * (race + smoke)", "pmax(age, 20) + ifelse(old, lwt, 1e+05)",
  "relevel(factor(ftv), ref = 2) + relevel(race, 3)", "I(age/max(age, 100)) + I(lwt - min(200, age, lwt))",
  "I(age - mean(age, 0.2)) + I(lwt - mean(lwt, trim = 0.5))", "cut(age, c(0, 20, 30, 50))", "cut(lwt, 3)",
  "cut(lwt, c(-Inf, 100, 125.55, Inf), right = FALSE)", "cut(lwt * 100, c(0, 10000, 10120, 12000, Inf), dig.lab = 2)",
  "cut(age, quantile(age, 0:3/3), include.lowest = TRUE)", "cut(age, seq(14, 35, by = 7), c('a', 'b', 'a'), TRUE, FALSE)",
  "cut(age, br = 4, labels = FALSE)", "interaction(smoke, race)", "interaction(old, ftv > 0, sep = '_')",
  "factor(ftv, labels = c('none', 'one', 'more', 'more'))", "factor(race, c('c', 'a', 'b'), 1:3)", "factor(ftv, labels = 'v')",
  "factor(ftv, levels = 3:0)", "round(lwt/10) + round(lwt/200, 2) + round(-lwt/20, 1) + round(lwt, -1)",
  "floor(lwt/7) + ceiling(age/4) + as.integer(-lwt/9)", "I(age %% 7) + I(-lwt %/% 10) + age %% 2", "as.character(ftv * 5)",
  "as.numeric(as.character(factor(ftv * 5))) + as.integer(factor(race))", "as.numeric(factor(old)) + as.integer(ftv > 0)",
  "asin(sqrt(age/50)) + qlogis(lwt/200) + plogis(ftv) + qnorm(age/50)", "(age > 25) * (smoke == 'yes' & ftv < 2)",
  "ifelse(ftv > 0, 'some', 'None') + ifelse(old, TRUE, ftv > 1)", "ifelse(old, as.character(race), 0)",
  "splines::ns(age, knots = quantile(age, c(0.3, 0.6)), Boundary.knots = range(age) + c(-1, 1))",
  "I(ifelse(old, NA, ftv) %in% 0:1) + is.na(cut(age, c(15, 25)))", "I(ifelse(old, NA, ftv) %in% c(NA, 1))", "!is.na(cut(age, c(15, 25)))")
designs <- lapply(sides, function(side) {
  X <- model.matrix(as.formula(paste("bwt ~", side)), d)
  list(formula = paste("bwt ~", side), names = I(colnames(X)), rows = unname(X[c(1, 9, 23, 40), , drop = FALSE]))
})
writeLines(c(toJSON(d, dataframe = "columns"), sapply(designs, toJSON, auto_unbox = TRUE, digits = I(10))), "designs.txt")
