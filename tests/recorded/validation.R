# Records R's answers for test_validation.py. Run in this folder: Rscript validation.R
# Debian packages: r-cran-{jsonlite,proc,rms}
suppressMessages({library(rms); library(pROC)})
example <- function(name) read.csv(file.path("../../data", paste0(name, ".csv")), stringsAsFactors = TRUE, na.strings = "")
births <- example("birthwt"); set.seed(1)
R <- list()

odd <- seq_len(nrow(births)) %% 2 == 1
eta <- predict(glm(low ~ smoke + ht + ui + factor(race), binomial, births[odd, ]), births[!odd, ]); y <- births$low[!odd]
wald <- function(m, j) c(coef(m)[[j]], confint.default(m)[j, ])
R$new_rows <- list(auc = as.numeric(ci.auc(y, round(eta, 9), direction = "<", quiet = TRUE))[c(2, 1, 3)],
  calibration_slope = wald(glm(y ~ eta, binomial), 2), calibration_intercept = wald(glm(y ~ offset(eta), binomial), 1))
R$brier <- mean((y - plogis(eta))^2)

corrected <- function(m) validate(m, B = 5000)[, "index.corrected"]
v <- corrected(lrm(low ~ (age + lwt + smoke + ftv)^2 + ui, births, x = TRUE, y = TRUE))
R$bootstrap <- list(auc = (v[["Dxy"]] + 1) / 2, brier = v[["B"]], calibration_slope = v[["Slope"]])
v <- corrected(ols(bwt ~ (age + lwt + smoke + ftv)^2 + ui, births, x = TRUE, y = TRUE))
R$linear <- list(r_squared = v[["R-square"]], rmse = sqrt(v[["MSE"]]))

writeLines(jsonlite::toJSON(R, auto_unbox = TRUE, digits = I(9)), "validation.json")
