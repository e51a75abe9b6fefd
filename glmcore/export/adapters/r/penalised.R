# The penalised estimates, by accelerated proximal gradient. `score` gives each row's score at a linear predictor.
# The columns of a block are made uncorrelated, and stay or leave together. Those of block 0 are free.
penalised <- function(X, w, score, block, strength, mixing, scale = 1, intercept = NULL, is_centred = TRUE) {
  centres <- colSums(w * X) * is_centred
  back <- matrix(0, ncol(X), ncol(X))
  sizes <- numeric(ncol(X))
  for (own in split(seq_along(block), ifelse(block > 0, block, -seq_along(block)))) {
    axes <- eigen(cov.wt(X[, own, drop = FALSE], w, method = "ML")$cov, TRUE)
    kept <- axes$values > 1e-10 * axes$values[1]
    back[own, own] <- sweep(axes$vectors, 2, ifelse(kept, 1 / sqrt(abs(axes$values)), 0), "*")
    sizes[own] <- sqrt(sum(kept)) * (block[own] > 0)
  }
  Z <- cbind(if (length(intercept)) 1, sweep(X, 2, centres) %*% back)
  sizes <- c(0 * intercept, sizes)
  block <- c(0 * intercept, block)
  b <- ahead <- c(intercept, numeric(ncol(X)))
  pull <- function(b) drop(crossprod(Z, w * score(drop(Z %*% b))))
  step <- 1 / max(abs(pull(b + 1e-6 * (b + 1)) - pull(b)) / 1e-6 / (abs(b) + 1))
  run <- 0
  for (i in 1:200000) {
    here <- pull(ahead)
    new <- ahead + step * here
    norms <- sqrt(ave(new^2, block, FUN = sum)) + 1e-300
    new <- new * pmax(1 - step * strength * mixing * sizes / norms, 0)
    new <- new / (1 + step * strength * (1 - mixing) * (block > 0) / scale)
    if (max(abs(new - ahead)) <= 1e-7 * step * strength) break
    if (!isTRUE(step * sum((here - pull(new)) * (new - ahead)) <= sum((new - ahead)^2))) {
      step <- step / 2
      ahead <- b
      next
    }
    run <- if (sum((ahead - new) * (new - b)) > 0) 0 else run + 1
    ahead <- new + run / (run + 3) * (new - b)
    b <- new
  }
  slopes <- setNames(drop(back %*% tail(new, ncol(X))), colnames(X))
  c("(Intercept)" = if (length(intercept)) new[[1]] - sum(centres * slopes), slopes)
}
