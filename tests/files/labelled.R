# Rebuilds labelled.rds and labelled.sav. Run in this folder: Rscript labelled.R
library(haven)
d <- data.frame(
  age = labelled_spss(c(31, 999, 45, -3), c(refused = 999), na_values = 999, na_range = c(-9, -1)),
  pain = labelled_spss(c(1, 2, 9, 1), c(low = 1, high = 2, refused = 9), na_values = 9),
  sex = labelled(c("m", "f", NA, "m"), c(Male = "m", Female = "f")),
  code = labelled_spss(c("a", "x", "b", NA), na_values = "x"),
  took = hms::hms(hours = c(1, 25, NA, 49.5)),
  day = as.Date(c("2024-03-05", NA, "1901-01-01", "2024-12-31")),
  at = as.POSIXct(c("2024-03-31 01:30", "2024-03-31 03:30", NA, "2024-01-01 00:10"), tz = "Europe/Paris"))
saveRDS(d, "labelled.rds")
write_sav(d, "labelled.sav")
