# A block is one linear predictor: its design, offset and penalty, and the value that it starts from.
block <- function(formula, prefix, start, intercept = TRUE, smoothness = NULL) {
  d$.y <- d$.used <- used
  formula[[2]] <- quote(as.numeric(.y))
  G <- mgcv::gam(formula, data = d, subset = .used, fit = FALSE)
  X <- G$X
  colnames(X) <- paste0(prefix, G$term.names)
  S <- matrix(0, ncol(X), ncol(X))
  for (i in seq_along(G$smooth)) {
    own <- G$smooth[[i]]$first.para:G$smooth[[i]]$last.para
    S[own, own] <- G$S[[i]] * as_sp(G$smooth[[i]], G$mf, smoothness[i])
  }
  kept <- with(qr(X), sort(pivot[seq_len(rank)]))
  if (!intercept) kept <- kept[G$term.names[kept] != "(Intercept)"]
  list(X = X[, kept, drop = FALSE], S = S[kept, kept, drop = FALSE], reported = kept <= G$nsdf,
       offset = if (is.null(G$offset)) 0 else G$offset, start = start, pull = numeric(length(kept)))
}
# Beside smooths, REML adds a slope to the log-likelihood of a constant, which is its `pull`.
constant <- function(name, start, reported = TRUE, pull = 0) {
  X <- matrix(1, sum(used), dimnames = list(NULL, name))
  list(X = X, S = matrix(0), reported = reported, offset = 0, start = start, pull = pull)
}

# Newton's method, with derivatives taken numerically in each row's linear predictors.
maximise <- function(log_density, blocks, copies) {
  X <- lapply(blocks, `[[`, "X")
  owner <- rep(seq_along(X), sapply(X, ncol))
  each <- seq_along(X)
  S <- as.matrix(Matrix::bdiag(lapply(blocks, `[[`, "S")))
  pull <- unlist(lapply(blocks, `[[`, "pull"))
  etas <- function(b) lapply(each, function(i) drop(X[[i]] %*% b[owner == i]) + blocks[[i]]$offset)
  height <- function(b) sum(copies * suppressWarnings(log_density(etas(b)))) - drop(b %*% S %*% b) / 2 + sum(pull * b)
  b <- unlist(lapply(blocks, function(k) qr.coef(qr(k$X), rep_len(k$start - k$offset, nrow(k$X)))))
  h <- sapply(blocks, function(k) 1e-3 * if (k$start == 0) 1 else min(max(abs(k$start), 0.1), 1))
  for (round in 1:200) {
    eta <- etas(b)
    at <- function(i, u, j = i, v = 0) {
      eta[[i]] <- eta[[i]] + u * h[i]
      eta[[j]] <- eta[[j]] + v * h[j]
      copies * log_density(eta)
    }
    scores <- do.call(cbind, lapply(each, function(i) X[[i]] * (at(i, 0.1) - at(i, -0.1)) / (0.2 * h[i])))
    bends <- lapply(each, function(i) lapply(each, function(j) {
      (at(i, 1, j, -1) + at(i, -1, j, 1) - at(i, 1, j, 1) - at(i, -1, j, -1)) / (4 * h[i] * h[j])
    }))
    rows <- lapply(each, function(i) do.call(cbind, lapply(each, function(j) crossprod(X[[i]], X[[j]] * bends[[i]][[j]]))))
    H <- do.call(rbind, rows) + S
    size <- sqrt(abs(diag(H))) + 1e-100
    e <- eigen(H / size %o% size, symmetric = TRUE)
    V <- e$vectors %*% (t(e$vectors) / pmax(abs(e$values), 1e-13)) / size %o% size
    slope <- colSums(scores) - drop(S %*% b) + pull
    step <- drop(V %*% slope)
    if (sum(step * slope) < 1e-11) break
    while (!isTRUE(height(b + step) >= height(b))) step <- step / 2
    b <- b + step
    h[1] <- 1e-3 / sqrt(mean(abs(bends[[1]][[1]] / copies)))
  }
  shares <- 0
  for (i in each) for (j in each) {
    shares <- shares + bends[[i]][[j]] * rowSums(X[[i]] %*% V[owner == i, owner == j, drop = FALSE] * X[[j]])
  }
  list(estimate = setNames(b, unlist(lapply(X, colnames))), V = V, scores = scores, shares = shares,
       log_likelihood = sum(copies * log_density(etas(b))), reported = unlist(lapply(blocks, `[[`, "reported")))
}
