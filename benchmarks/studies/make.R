# Writes the tables of cases.toml into data/, under the working directory: Rscript make.R
# Only the packages' data files are read. Each comment credits the package, then the study.
#   conda-forge: r-faraway r-doby r-gamlss.data r-agricolae
#   Debian: r-cran-{afex,coin,epi,epir,multcomp,sm,spdata,th.data,timereg}
dir.create("data", showWarnings = FALSE)
export <- function(package, name, tidy = identity, file = name) {
  shelf <- new.env()
  data(list = name, package = package, envir = shelf)
  write.csv(tidy(shelf[[name]]), sprintf("data/%s.csv", file), row.names = FALSE, na = "")
}

export("faraway", "aatemp")      # faraway: US Historical Climatology Network
export("faraway", "amlxray")     # faraway: Le 1998
export("faraway", "babyfood")    # faraway: Payne 1987
export("faraway", "cheddar")     # faraway: Moore and McCabe 1993
export("faraway", "cornnit")     # faraway: a Wisconsin trial, authors unknown
export("faraway", "ctsib", function(d) transform(d, CTSIB = pmin(CTSIB, 3)))  # faraway: Steele 1998; the lone 4 joins the 3s
export("faraway", "dicentric")   # faraway: Purott and Reeder 1976
export("faraway", "divusa")      # faraway: US national rates, compiler unknown
export("faraway", "eggs")        # faraway: Bliss 1967
export("faraway", "gala")        # faraway: Johnson and Raven 1973
export("faraway", "hips")        # faraway: Chatfield 1995
export("faraway", "hsb")         # faraway: National Center for Education Statistics
export("faraway", "jsp")         # faraway: Mortimore et al. 1988
export("faraway", "leafblotch")  # faraway: Wedderburn 1974
export("faraway", "oatvar", function(d) transform(d, variety = paste0("V", variety)))  # faraway: Anderson and Bancroft 1952
export("faraway", "psid")        # faraway: Panel Study of Income Dynamics; Hill 1992
export("faraway", "rats", file = "poisons")  # faraway: Box and Cox 1964
export("faraway", "semicond")    # faraway: Littell et al. 1996
export("faraway", "sexab")       # faraway: Rodriguez et al. 1997
export("faraway", "toenail")     # faraway: De Backer et al. 1998
export("faraway", "wcgs")        # faraway: Western Collaborative Group Study; Jewell 2004

export("doBy", "beets")          # doBy: a split-plot trial of sugar beet
export("doBy", "crickets")       # doBy: Walker 1962
export("doBy", "dietox")         # doBy: Lauridsen, Hojsgaard and Sorensen 1999
export("doBy", "fev")            # doBy: children's lung function and smoking

export("gamlss.data", "aep", function(d) d[names(d) != "y"])  # gamlss.data: Gange et al. 1996; y repeats two columns
export("gamlss.data", "polio", function(x)                    # gamlss.data: Zeger 1988
  data.frame(t = seq_along(x), year = rep(1970:1983, each = 12), month = 1:12, cases = c(x)))

export("Epi", "bdendo")          # Epi: Breslow and Day 1980
export("Epi", "births")          # Epi: a London hospital
export("Epi", "diet")            # Epi: Clayton and Hills 1993
export("epiR", "epi.SClip", file = "lip_cancer")     # epiR: Clayton and Kaldor 1987
export("coin", "glioma", function(d) transform(d, event = as.integer(event)))  # coin: Grana et al. 2002
export("TH.data", "GBSG2")       # TH.data: Sauerbrei and Royston 1999
export("timereg", "diabetes", file = "retinopathy")  # timereg: Huster, Brookmeyer and Self 1989
export("multcomp", "recovery")   # multcomp: Westfall et al. 1999
export("afex", "laptop_urry")    # afex: Urry et al. 2021
export("sm", "wonions")          # sm: Rogers, in Ratkowsky 1983
export("spData", "baltimore")    # spData: Dubin; Anselin
export("agricolae", "sweetpotato")                        # agricolae: a field trial at Tacna, Peru
export("agricolae", "huasahuasi", function(x) x$AUDPC)    # agricolae: Wilmer Perez 2003
