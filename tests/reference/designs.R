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
  "smoke:race + race", "age * (race + smoke)", "pmax(age, 20) + ifelse(old, lwt, 1e+05)")
designs <- lapply(sides, function(side) {
  X <- model.matrix(as.formula(paste("bwt ~", side)), d)
  list(formula = paste("bwt ~", side), names = I(colnames(X)), rows = unname(X[c(1, 9, 23, 40), , drop = FALSE]))
})
writeLines(c(toJSON(d, dataframe = "columns"), sapply(designs, toJSON, auto_unbox = TRUE, digits = I(10))), "designs.txt")
