# The search needs columns of like size, which dollars or calendar years are not. So it is given
# uncorrelated ones with an SD of 1, and `back` takes its estimates to those of the columns as they are.
standardise <- function(formula, prefix = "") {
  frame <- do.call(model.frame, list(formula, d, subset = used, drop.unused.levels = TRUE))
  X <- model.matrix(formula, frame)
  X <- X[, with(qr(X, tol = 1e-11), sort(pivot[seq_len(rank)])), drop = FALSE]
  R <- qr.R(qr(X, tol = 0))
  back <- backsolve(R * sign(diag(R)), diag(sqrt(nrow(X)), ncol(X)))
  rownames(back) <- paste0(prefix, colnames(X))
  columns <- (X %*% back)[match(rownames(d), rownames(X)), colnames(X) != "(Intercept)", drop = FALSE]
  list(columns = columns, back = back)
}
