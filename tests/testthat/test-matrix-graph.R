# Expressions that pass what one kernel takes. Their arithmetic is exact, so they equal base R's.

add_all <- function(terms) Reduce(`+`, terms)

# A chain of 2 * turns operations, each with its own scalar.
iterate <- function(x, turns) {
  for (k in seq_len(turns)) x <- x * 0.99 + k
  x
}

# Each new value combines earlier ones, so most are shared and some are never used.
random_expression <- function(leaves, size, seed) {
  set.seed(seed)
  values <- leaves
  for (k in seq_len(size)) {
    a <- values[[length(values) - sample(3, 1) + 1]]
    b <- values[[sample(length(values), 1)]]
    number <- runif(1)
    values[[length(values) + 1]] <- switch(sample(5, 1),
      a + b, a - b * number, a / (abs(b) + 1), ifelse(a > b, a, number), -a * 0.5
    )
  }
  values[length(values) - 0:2]
}

for (device in test_devices()) {
  on <- function(text) paste(text, "on", device$kind)
  up <- function(x) device_matrix(x, device)
  x <- matrix(sin(1:1200), 400)

  test_that(on("a long expression is stored and reduced"), {
    expect_identical(as.matrix(iterate(up(x), 62)), iterate(x, 62))
    expect_equal(rowSums(iterate(up(x), 62)), rowSums(iterate(x, 62)))
    expect_identical(as.matrix(iterate(up(x[0, ]), 62)), x[0, ])
    expect_identical(sum(iterate(up(x[0, ]), 62)), 0)
  })

  test_that(on("a part that is cut off stays until its last use"), {
    use_late <- function(x) {
      early <- iterate(x, 23)
      iterate(early, 39) / early
    }
    expect_identical(as.matrix(use_late(up(x))), use_late(x))
  })

  test_that(on("a sum that overflows is taken again from the same parts"), {
    huge <- matrix(c(1e308, 1e308, -1e308, 1, 2, 3), 3)
    flip <- function(x) Reduce(function(x, k) x * -1, 1:110, x)
    expect_identical(colSums(flip(up(huge))), c(1e308, 6))
  })

  test_that(on("many matrices and recycled vectors are taken at once"), {
    terms <- lapply(1:70, function(k) x * k)
    expect_identical(as.matrix(add_all(lapply(terms, up))), add_all(terms))
    vectors <- lapply(rep(c(2, 3, 400, 600), 4), function(size) cos(size + seq_len(size)))
    expect_identical(as.matrix(add_all(c(list(up(x)), vectors))), add_all(c(list(x), vectors)))
  })

  test_that(on("a long part that runs twice is kept, beside the result"), {
    long <- iterate(up(x), 30)
    users <- list(long + 1, long - 1)
    expect_identical(lapply(users, as.matrix), list(iterate(x, 30) + 1, iterate(x, 30) - 1))
    expect_identical(cost_of(values <- as.matrix(long))[["kernels_launched"]], 0)
    expect_identical(values, iterate(x, 30))
  })

  test_that(on("random expressions agree with base R"), {
    leaves <- lapply(1:40, function(k) cos(x[1:5, ] * k))
    for (seed in if (device$kind == "cpu") 1:12 else 1) {
      size <- if (device$kind == "cpu") 300 else 90
      found <- random_expression(lapply(leaves, up), size, seed)
      expected <- random_expression(leaves, size, seed)
      expect_identical(as.matrix(found[[1]]), expected[[1]])
      if (device$kind == "cpu") expect_identical(lapply(found, as.matrix), expected)
    }
  })
}

test_that("the most inputs and scalars fit one kernel, in both precisions", {
  x <- matrix(1:6, 2)
  weigh <- function(terms) add_all(Map(`*`, terms[1:16], 1:16 / 2)) + add_all(terms[17:32])
  for (device in list(test_opencl(), test_single())) {
    lazy <- weigh(lapply(1:32, function(k) device_matrix(x * k / 2, device)))
    expect_identical(cost_of(values <- as.matrix(lazy))[["kernels_launched"]], 1)
    expect_identical(values, weigh(lapply(1:32, function(k) x * k / 2)))
  }
})

test_that("equal parts are one, although they were written twice", {
  x <- device_matrix(2, test_opencl())
  power <- function(depth) if (depth == 0) x else power(depth - 1) * power(depth - 1)
  expect_identical(cost_of(value <- as.vector(power(7)))[["kernels_launched"]], 1)
  expect_identical(value, 2^128)
})

test_that("a chain of any depth leaves the stack alone, and can be saved", {
  x <- matrix(1:6 / 8, 2)
  chains <- list(
    function(x) -x, function(x) t(x) + 1, function(x) `dim<-`(x + 1, rev(dim(x))),
    function(x) (x + x) / 2
  )
  for (step in chains) {
    deep <- Reduce(function(x, k) step(x), 1:3001, device_matrix(x, cpu()))
    saved <- unserialize(serialize(deep, NULL))
    expect_error(sum(saved), "lost its memory", class = "clbayes_bad_input")
    expect_identical(as.matrix(deep), Reduce(function(x, k) step(x), 1:3001, x))
  }
})

test_that("an expression holds on to few large matrices", {
  total <- 0
  gc()
  start <- .Call(ffi_host_live_bytes)
  for (k in 1:30) total <- total + device_matrix(matrix(k, 400, 400), cpu()) * 1
  gc()
  expect_lt(.Call(ffi_host_live_bytes) - start, 9 * 8 * 400^2)
  expect_identical(range(total), c(465, 465))
})

test_that("the graph refuses nodes whose shapes do not fit", {
  x <- device_matrix(diag(2), cpu())
  y <- device_matrix(1:3, cpu())
  nodes <- list(
    .Call(ffi_matrix_lazy, "+", dim(x), list(x@node, y@node)),
    .Call(ffi_matrix_lazy, "across", dim(x), list(y@node))
  )
  for (node in nodes) {
    expect_error(.Call(ffi_matrix_force, node), "non-conformable", class = "clbayes_bad_input")
  }
})

test_that("a plan of several stages survives each fault", {
  job <- function(device) {
    long <- iterate(device_matrix(matrix(sin(1:6), 2), device), 62)
    list(rowSums(long), rowSums(long))
  }
  expect_survives_faults(job, cpu(1), list(memory = fail_allocation, poll = send_interrupt))
  expect_survives_faults(job, test_opencl(), device_faults, most = 40)
})
