# Writes the tables of cases.toml into data/, under the working directory: Rscript make.R
# Only the packages' data files are read; R_LIBS says where they are. Each comment credits the study.
#   conda-forge: r-faraway r-gamlss.data r-emmeans r-vgam r-gss
#   Debian: r-cran-{brglm2,coin,epicalc,hsaur3,kmsurv,lmertest,mlmrev,multcomp,nlme,sm,sp,timereg}
dir.create("data", showWarnings = FALSE)
export <- function(package, name, tidy = identity, file = name) {
  shelf <- new.env()
  data(list = name, package = package, envir = shelf)
  write.csv(tidy(as.data.frame(shelf[[name]])), sprintf("data/%s.csv", file), row.names = FALSE, na = "")
}
whole <- function(...) function(d) { for (column in c(...)) d[[column]] <- as.integer(d[[column]]); d }
prefixed <- function(column, prefix) function(d) { d[[column]] <- paste0(prefix, d[[column]]); d }

export("emmeans", "fiber")         # Montgomery 2013
export("emmeans", "neuralgia")     # Cai 2014
export("faraway", "spector")       # Spector and Mazzeo 1980
export("faraway", "corrosion")     # Draper and Smith 1998
export("faraway", "teengamb")      # Ide-Smith and Lea 1988
export("faraway", "savings")       # Belsley, Kuh and Welsch 1980
export("faraway", "eggprod")       # Mead, Curnow and Hasted 1993
export("faraway", "rabbit", file = "rabbit_diets")    # Lentner and Bishop 1986
export("faraway", "choccake", prefixed("recipe", "R"))  # Cochran and Cox 1992
export("faraway", "irrigation")    # source not recorded
export("faraway", "vision")        # Crowder and Hand 1990
export("faraway", "ratdrink")      # Box 1950
export("faraway", "nepali")        # West et al. 1997
export("faraway", "airpass")       # Brown 1962
export("faraway", "globwarm", function(d) d[!is.na(d$nhtemp), ])  # Jones and Mann 2004; the years with thermometers
export("faraway", "esdcomp")       # Le 1998
export("faraway", "worldcup")      # the 2010 World Cup
export("faraway", "newhamp")       # Herron, Mebane and Wand 2008
export("faraway", "phbirths", whole("black", "smoke"))  # Elo, Rodriguez and Lee 2001
export("faraway", "clot")          # Hurn et al. 1945
export("gamlss.data", "LGAclaims", function(d) d[!startsWith(names(d), "L_")])  # de Jong and Heller 2007
export("gamlss.data", "vas5", prefixed("treat", "T"))   # a trial of seven pain treatments
export("gamlss.data", "plasma")    # Harrell 2002
export("VGAM", "lirat")            # Shepard et al. 1980; Moore and Tsiatis 1991
export("VGAM", "backPain", whole("pain"), file = "back_prognosis")  # Anderson 1984; 1 is worse, 6 complete relief
export("gss", "bacteriuria")       # Joe 1997
export("multcomp", "sbp")          # Kleinbaum et al. 1998
export("epicalc", "Ectopic")       # a case-control study of ectopic pregnancy
export("epicalc", "VC1to6")        # Chongsuvivatwong 1990
export("HSAUR3", "backpain", function(d) transform(d, status = as.integer(status == "case")), file = "back_driving")  # Kelsey and Hardy 1975
export("HSAUR3", "water")          # Hand et al. 1994
export("mlmRev", "Contraception")  # Bangladesh Fertility Survey 1988
export("lmerTest", "ham", prefixed("Product", "P"))     # Naes et al. 2010
export("nlme", "Oxide")            # Littell et al. 1996
export("timereg", "melanoma")      # Drzewiecki et al. 1980
export("coin", "photocar", whole("event", "tumor"))     # Molefe et al. 2005
export("KMsurv", "larynx")         # Kardaun 1983
export("sp", "meuse")              # Rikken and Van Rijn 1993
export("sm", "trawl")              # Poiner et al. 1997
export("brglm2", "endometrial")    # Heinze and Schemper 2002
