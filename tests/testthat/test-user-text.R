# Each would leave a mark in the environment if cli or R's parser ran it.
code_like <- c(
  "{Sys.setenv(CLBAYES_RAN = 1)}", "\"); Sys.setenv(CLBAYES_RAN = 1); (\"", "}{", "%s%n {?s}",
  "*/ #error '$(exit 1)'"
)

# The text of all that `code` prints or signals.
everything_said <- function(code) {
  said <- character()
  note <- function(condition) {
    expect_match(class(condition), "^clbayes_", all = FALSE)
    said <<- c(said, conditionMessage(condition))
    tryInvokeRestart("muffleWarning")
  }
  printed <- capture.output(tryCatch(withCallingHandlers(code, warning = note), error = note))
  paste(c(said, printed), collapse = "\n")
}

test_that("names, labels and paths that look like code are only ever shown", {
  withr::local_envvar(CLBAYES_RAN = "no")
  for (text in code_like) {
    # R and cli escape the quotes in a string that they show.
    expect_shown <- function(code) {
      said <- gsub("\\", "", everything_said(code), fixed = TRUE)
      expect_match(said, text, fixed = TRUE)
    }
    named <- function(values) setNames(data.frame(cars$dist, values), c("y", text))
    labelled <- named(factor(rep(c("a", text), 25), c("a", text)))
    fit <- quick_fit(y ~ ., labelled)
    expect_shown(print(summary(fit)))
    expect_shown(predict(fit, named("unseen")))
    expect_shown(predict(fit, cars))
    expect_shown(quick_fit(y ~ ., named(replace(cars$speed, 3, Inf))))
    expect_shown(quick_fit(y ~ ., named(1)))
    expect_shown(quick_fit(y ~ ., named(cars$speed), draws = 10))
    expect_shown(quick_fit(y ~ (1 | g), data.frame(y = cars$dist, g = text)))
    expect_shown(quick_fit(y ~ ., labelled, checkpoint = file.path(tempdir(), text, "file")))
    expect_shown(quick_fit(y ~ ., labelled, algorithm = text))
    expect_shown(do.call(fit_glm, c(list(y ~ ., labelled), setNames(list(1), text))))
    # This message is worded in C.
    twins <- matrix(cars$speed, 50, 2, dimnames = list(NULL, c("a", text)))
    expect_shown(fit_glm_matrix(twins, cars$dist, prior = NULL, device = cpu()))
  }
  expect_identical(Sys.getenv("CLBAYES_RAN"), "no")
})

test_that("names are no part of a kernel's source", {
  device <- test_opencl()
  work <- function(names) {
    x <- matrix(as.double(1:50) / 50, 10, dimnames = list(NULL, names))
    density <- glm_log_density(x, rep(0:1, 5), binomial(), 0, rep(0.1, 5), device = device)
    list(density$value, colSums(exp(device_matrix(x, device)) + 1))
  }
  plain <- work(letters[1:5])
  built <- device_counters(device)[["programs_built"]]
  found <- work(code_like)
  expect_identical(device_counters(device)[["programs_built"]], built)
  expect_identical(found, list(plain[[1]], setNames(plain[[2]], code_like)))
})

test_that("the package has no call that starts a shell", {
  functions <- Filter(is.function, as.list(asNamespace("clbayes"), all.names = TRUE))
  called <- unlist(lapply(functions, function(fn) all.names(body(fn))))
  expect_true(".Call" %in% called)
  expect_identical(intersect(called, c("system", "system2", "shell", "pipe")), character())
})
