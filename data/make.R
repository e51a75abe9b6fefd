# Rebuilds the CSV files. Run in this folder: Rscript make.R
# Debian packages: r-recommended r-cran-{aer,pscl,cardata,brglm2,lme4,ordinal,geepack}
from <- function(name, package) get(data(list = name, package = package, envir = environment()))
keep <- function(name, d, names = FALSE) write.csv(d, paste0(name, ".csv"), row.names = names, na = "")

keep("beetles", data.frame(dose = c(1.6907, 1.7242, 1.7552, 1.7842, 1.8113, 1.8369, 1.8610, 1.8839),
  total = c(59, 60, 62, 56, 63, 59, 62, 60), died = c(6, 13, 18, 28, 52, 53, 61, 60)))
keep("airquality", airquality)
fill <- function(x) replace(x, is.na(x), round(mean(x, na.rm = TRUE), 6))
keep("airquality_filled", with(airquality,
  data.frame(ozone = fill(Ozone), solar_r = fill(Solar.R), wind = Wind, temp = Temp, month = Month, day = Day)))
u <- as.data.frame(UCBAdmissions); admitted <- u$Admit == "Admitted"
keep("admissions", data.frame(u[admitted, c("Gender", "Dept")], Admitted = u$Freq[admitted],
  Applied = u$Freq[admitted] + u$Freq[!admitted]))
keep("sprays", InsectSprays)
keep("stackloss", stackloss)
keep("trees", trees)
set.seed(1); diam <- sort(rlnorm(500, log(20), 0.5))
keep("pines", data.frame(diam = round(diam, 6), survived = sapply(diam, function(d) rbinom(1, 1, min(d / 50, 1)))))
keep("rust", data.frame(light = rep(c("shade", "sun"), each = 10), presence = rep(c("yes", "no", "yes", "no"), c(6, 4, 1, 9))))
keep("ships", subset(MASS::ships, service > 0))
keep("birthwt", MASS::birthwt)
keep("quine", MASS::quine)
keep("insurance", MASS::Insurance)
keep("epilepsy", MASS::epil[c("y", "trt", "base", "age", "subject", "period")])
keep("leukaemia", MASS::leuk)
keep("articles", from("bioChemists", "pscl"))
keep("prestige", from("Prestige", "carData")[c("prestige", "education", "income", "women", "type")], names = TRUE)
keep("interlocks", from("Ornstein", "carData"))
keep("endometrial", from("endometrial", "brglm2"))
keep("cbpp", transform(from("cbpp", "lme4"), herd = sprintf("h%02d", as.integer(herd))))
keep("vans", data.frame(killed = Seatbelts[, "VanKilled"], year = rep(1969:1984, each = 12), month = 1:12,
  distance = Seatbelts[, "kms"], petrol = round(Seatbelts[, "PetrolPrice"], 4), law = c("before", "in force")[Seatbelts[, "law"] + 1]))
keep("sleepstudy", transform(from("sleepstudy", "lme4"), Subject = as.integer(as.character(Subject))))
keep("wheeze", with(from("ohio", "geepack"), data.frame(child = id + 1, age = age + 9, smoke, wheeze = resp)))
keep("provinces", with(swiss, data.frame(farming = Agriculture / 100, schooling = Education, catholic = Catholic,
  fertility = Fertility, row.names = rownames(swiss))), names = TRUE)
keep("gasoline", with(MASS::petrol, data.frame(yield = Y / 100, end_point = EP, crude = No, pressure = VP)))
keep("stopping", cars)
keep("authors", subset(from("bioChemists", "pscl"), art > 0))
keep("hills", MASS::hills, names = TRUE)
keep("housing", MASS::housing)
keep("wine", transform(from("wine", "ordinal")[c("rating", "temp", "contact", "judge")],
  rating = c("none", "slight", "some", "much", "intense")[rating], judge = paste0("j", judge)))
keep("poverty_views", subset(from("WVS", "carData"), country == "Australia", -country))
keep("women_at_work", from("Womenlf", "carData"))
keep("motorcycle", MASS::mcycle)
keep("hair_and_eyes", as.data.frame(HairEyeColor))
keep("admissions_table", u)
set.seed(2); n <- 1000
claims <- data.frame(age = sample(18:80, n, TRUE), area = sample(c("city", "town", "rural"), n, TRUE),
  value = round(rlnorm(n, log(15), 0.5), 1), years = round(runif(n, 0.2, 1), 2))
claims$claims <- with(claims, rpois(n, years * exp(0.6 - 0.015 * age + 0.4 * (area == "city"))))
claims$cost <- with(claims, round(rgamma(n, 2 * claims, scale = 65 * sqrt(value))))
keep("claims", claims)
keep("lung", with(survival::lung, data.frame(days = time, status = c("alive", "dead")[status], age,
  sex = c("male", "female")[sex], ecog = ph.ecog, weight_loss = wt.loss)))
keep("veterans", with(survival::veteran, data.frame(days = time, died = status, treatment = c("standard", "test")[trt],
  cell = celltype, karnofsky = karno, age)))
keep("affairs", from("Affairs", "AER")[c("affairs", "age", "yearsmarried", "religiousness", "rating")])
keep("durables", with(survival::tobin, data.frame(spending = durable, age, liquidity = quant)))
keep("infertility", with(infert, data.frame(set = stratum, case, spontaneous, induced, age)))
keep("litters", with(subset(survival::rats, sex == "f"), data.frame(litter, drug = rx, tumour = status)))
keep("milk", with(nlme::Milk, data.frame(cow = Cow, diet = Diet, week = Time, protein)))
keep("jaws", with(nlme::Orthodont, data.frame(child = Subject, sex = Sex, age, distance)))
keep("wheat", with(nlme::Wheat2, data.frame(block = paste0("b", Block), longitude, latitude, yield)))
keep("earthquakes", with(quakes, data.frame(longitude = long, latitude = lat, depth)))
keep("lunches", with(from("CASchools", "AER"), data.frame(county, share = round(lunch / 100, 6), income = round(income, 3),
  english = round(english, 2))))
keep("catholics", with(swiss, data.frame(catholic = Catholic / 100, farming = Agriculture, examination = Examination)))
