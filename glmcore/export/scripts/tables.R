# Table 1: counts of levels, or the mean, SD and quartiles, with the standardised difference.
describe <- function(rows, columns, by = NULL) {
  groups <- c(list(All = seq_len(nrow(rows))), if (!is.null(by)) split(seq_len(nrow(rows)), rows[[by]], drop = TRUE))
  lapply(rows[columns], function(x) {
    is_level <- !is.numeric(x) || length(unique(na.omit(x))) == 2
    own <- lapply(groups, function(at) if (is_level) factor(x)[at] else x[at])
    figures <- sapply(own, function(v) c(missing = sum(is.na(v)), if (is_level) table(v) else
      c(mean = mean(v, na.rm = TRUE), sd = sd(v, TRUE), quantile(v, c(0.5, 0.25, 0.75), TRUE))))
    moments <- lapply(own[-1], function(v) if (!is_level) list(mean(v, na.rm = TRUE), var(v, na.rm = TRUE)) else {
      p <- c(prop.table(table(v)))
      list(p, diag(p, length(p)) - p %o% p)
    })
    distance <- function(pair) {
      gap <- pair[[1]][[1]] - pair[[2]][[1]]
      if (anyNA(c(gap, pair[[1]][[2]], pair[[2]][[2]]))) return(NA)
      sqrt(drop(gap %*% MASS::ginv((pair[[1]][[2]] + pair[[2]][[2]]) / 2) %*% gap))
    }
    list(figures = figures, smd = if (length(moments) > 1) mean(combn(moments, 2, distance)))
  })
}

# The design of some rows, with a column for each estimate.
design_of <- function(own, rows) {
  frame <- own$frame
  X <- model.matrix(terms(frame), model.frame(terms(frame), rows, xlev = .getXlevels(terms(frame), frame)))
  X[, colnames(X) %in% names(own$estimate), drop = FALSE]
}

# The mean prediction over some rows, and then its gradient.
average <- function(own, rows, link) {
  X <- design_of(own, rows)
  offset <- model.offset(model.frame(terms(own$frame), rows))
  eta <- drop(X %*% own$estimate[colnames(X)]) + if (is.null(offset)) 0 else offset
  gradient <- replace(0 * own$estimate, colnames(X), colMeans(X * link$mu.eta(eta)))
  c(mean(link$linkinv(eta)), gradient)
}

# A number's average slope, or each level's average change from the first, as rows of a matrix.
average_effect <- function(own, rows, name, levels, link = make.link("identity")) {
  at <- function(value) average(own, replace(rows, name, list(rep_len(value, nrow(rows)))), link)
  step <- 1e-6 * if (length(levels)) 0 else sd(rows[[name]])
  if (!length(levels)) return(rbind(slope = (at(rows[[name]] + step) - at(rows[[name]] - step)) / (2 * step)))
  t(sapply(setNames(levels[-1], levels[-1]), function(level) at(level) - at(levels[1])))
}

with_interval <- function(own, effects) {
  gradients <- effects[, -1, drop = FALSE]
  std_error <- sqrt(rowSums(gradients %*% own$V * gradients))
  half <- qt((1 + level) / 2, own$df) * std_error
  p_value <- 2 * pt(-abs(effects[, 1]) / std_error, own$df)
  data.frame(estimate = effects[, 1], std_error, p_value, conf_low = effects[, 1] - half, conf_high = effects[, 1] + half)
}

# Each setting's average risk against the first's, as a difference and as a ratio.
risks <- function(own, rows, name, settings, link) {
  at <- sapply(settings, function(value) average(own, replace(rows, name, list(rep_len(value, nrow(rows)))), link))
  logs <- apply(at, 2, function(each) c(log(each[1]), each[-1] / each[1]))
  against_first <- function(totals) with_interval(own, t(totals[, -1, drop = FALSE] - totals[, 1]))
  list(difference = against_first(at), ratio = exp(against_first(logs)[c("estimate", "conf_low", "conf_high")]))
}
