for (device in test_devices()) {
  on <- function(text) paste(text, "on", device$kind)

  test_that(on("the generator is Philox4x32-10"), {
    # Random123's known answer for a counter and a key of zeros.
    words <- c(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8)
    expected <- (words[c(1, 3)] * 2^20 + words[c(2, 4)] %/% 2^12 + 0.5) / 2^52
    expect_identical(as.vector(device_runif(2, seed = 0, device = device)), expected)
  })

  test_that(on("normal numbers are Box and Muller's transform of the uniform ones"), {
    u <- as.matrix(device_runif(2, 20000, seed = 5, device = device))
    radius <- sqrt(-2 * log(u[1, ]))
    expected <- rbind(radius * cospi(2 * u[2, ]), radius * sinpi(2 * u[2, ]))
    expect_same_values(device_rnorm(2, 20000, seed = 5, device = device), expected, 1e-14)
  })

  test_that(on("streams have the right distribution and are independent"), {
    set.seed(1)
    p_value <- function(x, ...) ks.test(as.vector(x), ...)$p.value
    expect_gt(p_value(device_runif(1e5, 1, -1, 3, device = device), "punif", -1, 3), 1e-3)
    expect_gt(p_value(device_rnorm(1e5, 1, 2, 5, device = device), "pnorm", 2, 5), 1e-3)
    draw <- function(seed, stream) as.vector(device_rnorm(1e5, 1, 0, 1, seed, stream, device))
    z <- cbind(draw(1, 0), draw(1, 1), draw(1, 2^32), draw(2, 0), draw(2^32 + 1, 0))
    z <- cbind(z, next_number = z[c(2:1e5, 1), 1])
    expect_lt(max(abs(cor(z) - diag(6))), 4 / sqrt(1e5))
  })

  test_that(on("set.seed() fixes the numbers, which are the CPU's to the bit"), {
    draw <- function(device) {
      set.seed(7)
      normal <- function() device_rnorm(10001, 3, 1, 3, device = device)
      uniform <- function(rows) device_runif(rows, 3, -2, 5, device = device)
      lapply(list(normal(), normal(), uniform(33), uniform(0)), as.matrix)
    }
    numbers <- draw(device)
    expect_identical(numbers, draw(cpu(1)))
    expect_false(any(numbers[[1]] == numbers[[2]]))
  })
}

test_that("bad parameters are refused", {
  mistakes <- expression(
    device_rnorm(-1), device_rnorm(1, 1.5), device_rnorm(1, sd = -1), device_rnorm(1, mean = NA),
    device_runif(1, min = 2), device_runif(1, seed = -1), device_runif(1, stream = "a"),
    device_runif(1, min = -1e308, max = 1e308), device_runif(2^31 - 1, 2^31 - 1)
  )
  withr::local_options(clbayes.device = cpu())
  for (code in mistakes) expect_error(eval(code), class = "clbayes_bad_input")
})
