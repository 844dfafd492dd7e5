trial_data <- function() {
  withr::with_seed(1, data.frame(
    y = round(rnorm(60), 2), dose = 21:80, arm = c("control", "drug", "high dose"),
    town = rep(c("Z\u00fcrich", "Bern", "Chur", "Sion"), each = 15), cured = c("no", "yes"),
    w = sample(3, 60, TRUE), hours = sample(9, 60, TRUE), events = rpois(60, 3)
  ))
}

with_cell <- function(d, column, cell, row = 5) {
  d[[column]][row] <- cell
  d
}

as_factors <- function(d) {
  d[] <- lapply(d, function(x) if (is.character(x)) factor(x) else x)
  d
}

test_that("spaces, blanks and Unicode forms in labels give the clean data's fit and predictions", {
  clean <- trial_data()
  clean[5, "arm"] <- clean[6, "town"] <- clean[7, "cured"] <- NA
  untidy <- clean
  untidy$arm[c(2, 3, 5, 8, 9)] <- c(" drug", "high\u00a0dose", "", "drug\u00a0", "high  dose")
  untidy$town[c(1, 2, 6, 20)] <- c("Zu\u0308rich", "\ufeffZ\u00fcrich", " ", "Bern\t")
  untidy$cured[c(2, 7)] <- c(" yes", "")
  formulas <- list(
    cured ~ arm + (1 | town), I(cured == "yes") ~ relevel(factor(arm), "drug") + town
  )
  for (formula in formulas) {
    wanted <- brief_fit(fit_glm, formula, clean, binomial(), subset = town != "Chur")
    for (d in list(untidy, as_factors(untidy))) {
      fit <- expect_silent(brief_fit(fit_glm, formula, d, binomial(), subset = town != "Chur"))
      expect_same_draws(fit, wanted)
      expect_identical(log_lik(fit), log_lik(wanted))
      expect_identical(log_lik(wanted, d[1:20, ]), log_lik(wanted, clean[1:20, ]))
    }
  }
  process <- function(d) brief_fit(fit_gp, y ~ dose, d, mean = ~arm)
  expect_same_draws(process(untidy), process(clean))
})

test_that("a label keeps every character that can be seen", {
  labels <- c("a", "b \U0001f469\u200d\U0001f527", "c 25 \u00b5m \u2116 4")
  d <- data.frame(y = sin(1:12), x = paste0(labels, " "))
  expect_named(coef(brief_fit(fit_glm, y ~ 0 + x, d)), paste0("x", labels))
})

test_that("a leading space does not choose the reference level", {
  d <- data.frame(cured = factor(c(" yes", "no", "no", "no")))
  expect_identical(brief_fit(fit_glm, cured ~ 1, d, binomial())$model$levels, c("no", "yes"))
  fit <- brief_fit(fit_glm_matrix, 1:4, d$cured, binomial())
  expect_identical(fit$model$levels, c("no", "yes"))
  expect_bad_input(fit_glm_matrix(1:3, factor(c("a", "", "b")), binomial()), "row 2")
})

test_that("cells that the formula names itself are left as they are", {
  d <- with_cell(trial_data(), "arm", "", 1:6)
  wanted <- unname(as.array(brief_fit(fit_glm, y ~ I(dose < 27), d)))
  blank <- ""
  for (formula in list(y ~ I(arm == ""), y ~ I(arm %in% blank), y ~ I(!nzchar(arm)))) {
    fit <- brief_fit(fit_glm, formula, d)
    expect_identical(unname(as.array(fit)), wanted)
    expect_identical(predict(fit, d[1:9, ]), predict(fit)[1:9])
  }
  expect_identical(nobs(brief_fit(fit_glm, y ~ 1, d, subset = arm == "")), 6L)
})

test_that("a marker of a missing number gives the clean data's fit, in every role", {
  fit_to <- function(d) {
    brief_fit(fit_glm, events ~ y + log(dose) + offset(log(hours)), d, poisson(),
      weights = w, subset = dose > 9
    )
  }
  markers <- c(events = "n/a", y = "#DIV/0!", dose = "-", hours = "NA", w = "?")
  for (column in names(markers)) {
    clean <- with_cell(trial_data(), column, NA)
    wanted <- fit_to(clean)
    untidy <- with_cell(clean, column, markers[[column]])
    said <- sprintf("`%s` is numbers read as text, as row 5 is \"%s\"", column, markers[[column]])
    for (d in c(list(untidy), if (column != "events") list(as_factors(untidy)))) {
      expect_warning(fit <- fit_to(d), said, fixed = TRUE, class = "clbayes_numbers_as_text")
      expect_same_draws(fit, wanted)
      expect_identical(log_lik(fit, d[1:4, ]), log_lik(wanted, clean[1:4, ]))
      expect_match(capture_warnings(found <- log_lik(wanted, d[1:6, ])), said, fixed = TRUE)
      expect_identical(found, log_lik(wanted, clean[1:6, ]))
    }
  }
  d <- as_factors(with_cell(trial_data(), "dose", "n/a"))
  expect_warning(fit <- brief_fit(fit_glm, y ~ as.numeric(dose), d), "row 5")
  expect_equal(unname(model.matrix(fit)[, 2]), (21:80)[-5])
  fit <- brief_fit(fit_glm, y ~ dose, trial_data())
  expect_equal(predict(fit, list(dose = c("21", ""))), predict(fit, list(dose = c(21, NA))))
  d <- with_cell(trial_data(), "dose", "25\u00a0")
  d$y <- sub("-", "\u2212", d$y)
  for (fitter in list(fit_glm, fit_gp)) {
    expect_same_draws(brief_fit(fitter, y ~ dose, d), brief_fit(fitter, y ~ dose, trial_data()))
  }
})

test_that("a cell with two readings is named", {
  d <- with_cell(trial_data(), "dose", "45.5%")
  cell <- "row 5 is \"45.5%\""
  for (data in list(d, as_factors(d))) {
    expect_warning(brief_fit(fit_glm, y ~ dose, data), paste0("`dose`.*", cell))
    expect_bad_input(fit_glm(dose ~ y, data), cell)
    expect_bad_input(fit_glm(y ~ I(dose > 40), data), cell)
    expect_bad_input(fit_glm(y ~ 1, data, subset = dose > 40), cell)
    expect_bad_input(fit_glm(y ~ 1, data, weights = dose), cell)
    expect_bad_input(fit_glm(cbind(y, dose) ~ 1, data, multi_normal()), cell)
    expect_bad_input(fit_gp(y ~ dose, data), cell)
    expect_bad_input(fit_glm_matrix(data$y, data$dose), cell)
    expect_bad_input(predict(brief_fit(fit_glm, y ~ dose, trial_data()), data), cell)
  }
  expect_bad_input(fit_glm(y ~ tan(dose), d), cell)
  expect_warning(brief_fit(fit_glm, y ~ w, with_cell(d, "w", "2?")), "`w`.*row 5")
  expect_warning(brief_fit(fit_glm, y ~ dose, with_cell(d, "dose", "25")), "`dose`.*numbers")
  for (formula in list(y ~ arm, y ~ (1 | arm), y ~ (1 | arm:w), y ~ I(arm == "drug"))) {
    expect_warning(brief_fit(fit_glm, formula, with_cell(d, "arm", "n/a")), "`arm`.*row 5 is \"n/a")
    expect_warning(brief_fit(fit_glm, formula, with_cell(d, "arm", "Drug")), "`arm`.*row 5 is \"Dr")
  }
  for (cell in c("drug.", "\uff44rug")) {
    expect_warning(brief_fit(fit_glm, y ~ arm, with_cell(d, "arm", cell)), "`arm`.*row 5")
  }
  undecoded <- with_cell(d, "arm", "drug\xa0")
  expect_warning(brief_fit(fit_glm, y ~ I(arm == "drug"), undecoded), "valid text: row 5")
  expect_warning(brief_fit(fit_glm, y ~ arm, with_cell(d, "arm", "", 3:30)), "blank in 28 rows")
  outcome <- as_factors(with_cell(d, "cured", "n/a"))
  expect_bad_input(fit_glm(cured ~ 1, outcome, binomial()), "row 5 is \"n/a\"")
})

test_that("what a reader made of a file's numbers, dates and header is shown", {
  d <- trial_data()
  d$pay <- sprintf("%d,500", d$dose)
  expect_warning(brief_fit(fit_glm, y ~ pay, d), "looks like numbers: row 1 is \"21,500\"")
  d$day <- sprintf("0%d/01/2024", d$w)
  expect_warning(brief_fit(fit_glm, y ~ day, d), "`day` is text that looks like dates: row 1")
  expect_silent(brief_fit(fit_glm, y ~ factor(day), d))
  expect_bad_input(fit_glm(dose ~ y, with_cell(d, "dose", "25")), "Its row 1 is \"21\"")
  expect_bad_input(fit_glm(y ~ x, read.csv(text = "y;x\n1;2")), "which has \"y.x\"")
})

test_that("labels that were chosen stay labels, without a word", {
  d <- trial_data()
  columns <- list(
    c("1", "2", "3"), c("0", "1", "2", "3+"), c("-", "+", "++"), sprintf("%03d", 1:12),
    factor(1:12), c("1", "2", "none"), format(8:10), c("10 mg", "20 mg"), c("NA", "ZA", "BW"),
    paste(10001:10012), c("Na", "K"), c("\u6771\u4eac", "\u5927\u962a")
  )
  for (column in columns) {
    d$x <- rep(column, length.out = 60)
    expect_length(coef(expect_silent(brief_fit(fit_glm, y ~ x, d))), length(column))
  }
})

test_that("value labels reach expressions, and declared missing values are missing everywhere", {
  skip_if_not_installed("haven")
  clean <- with_cell(trial_data(), "w", NA)
  clean$work <- factor(clean$w, 1:3, c("employed", "retired", "student"))
  d <- clean
  labels <- c(employed = 1, retired = 2, student = 3, refused = 9)
  d$work <- haven::labelled_spss(replace(as.double(d$w), 5, 9), labels, na_values = 9)
  fit <- brief_fit(fit_glm, y ~ haven::as_factor(work), d)
  expect_named(coef(fit)[-1], paste0("haven::as_factor(work)", c("retired", "student")))
  expect_identical(unname(as.array(fit)), unname(as.array(brief_fit(fit_glm, y ~ work, clean))))
  expect_identical(predict(fit, d[1:4, ]), predict(fit)[1:4])
  expect_identical(predict(fit, data.frame(work = d$w[1:4])), predict(fit)[1:4])
  rows <- function(fit) rownames(model.frame(fit))
  expect_identical(rows(brief_fit(fit_glm, y ~ 1, d, subset = work > 2)), paste(which(d$w == 3)))
  fit <- brief_fit(fit_glm, y ~ 1, d, subset = haven::as_factor(work) != "student")
  expect_identical(rows(fit), paste(which(d$w < 3)))
  expect_bad_input(fit_glm(y ~ 1, d, subset = work != "student"), "haven::as_factor(work)")
  d$code <- haven::labelled_spss(c("e ", "r", "s", "x")[replace(d$w, 5, 4)], c(retired = "r"), "x")
  fit <- brief_fit(fit_glm, y ~ I(haven::as_factor(code) == "retired"), d)
  expect_equal(unname(model.matrix(fit)[, 2]), as.double(d$w[-5] == 2))
  fit <- brief_fit(fit_glm, y ~ code, d)
  expect_named(coef(fit)[-1], c("coder", "codes"))
  expect_identical(is.na(unname(predict(fit, d[1:6, ]))), 1:6 == 5)
})

test_that("survival times are refused by every kind of fit", {
  skip_if_not_installed("survival")
  d <- trial_data()
  d$s <- survival::Surv(d$dose, d$cured == "yes")
  for (family in list(binomial(), multi_normal(), gaussian())) {
    expect_bad_input(fit_glm(survival::Surv(dose, w > 1) ~ y, d, family), "censored times")
    expect_bad_input(fit_glm_matrix(d$y, d$s, family), "`y` holds censored times")
  }
  expect_bad_input(fit_gp(s ~ y, d), "`s` holds censored times")
  fit <- brief_fit(fit_glm, s[, "status"] ~ y, d, binomial())
  expect_identical(log_lik(fit, d), log_lik(fit))
})

test_that("genotypes and regions' codes are labels like any others", {
  d <- transform(cars[1:48, ], gene = c("AA", "Aa", "aa"), region = c("NA", "EU", "APAC", "LATAM"))
  expect_length(coef(expect_no_warning(quick_fit(dist ~ gene + region, d))), 6)
  d$answer <- c("YES", "NO", "NA")
  expect_warning(quick_fit(dist ~ answer, d), "answer", class = "clbayes_missing_as_level")
})
