draws_of <- function(formula, data, ...) unname(as.array(quick_fit(formula, data, ...)))

test_that("text is a factor, matched by label", {
  text <- transform(ChickWeight, Diet = paste("diet", Diet), Chick = as.character(Chick))
  factors <- transform(text, Diet = factor(Diet), Chick = factor(Chick))
  fit <- quick_fit(weight ~ Diet + Time + (1 | Chick), text)
  expect_identical(as.array(fit), as.array(update(fit, data = factors)))
  new <- text[c(578, 1), ]
  reversed <- transform(new, Diet = factor(Diet, Diet), Chick = factor(Chick, Chick))
  expect_equal(predict(fit, reversed), predict(fit)[c(578, 1)])
})

test_that("whole numbers label the same group as integers, doubles or text", {
  d <- transform(ChickWeight, id = as.integer(Chick) * 100000L)
  fit <- quick_fit(weight ~ Time + (1 | id), d)
  for (convert in list(as.double, as.character, function(id) factor(as.double(id)))) {
    expect_equal(predict(fit, transform(d[1, ], id = convert(id))), predict(fit)[1])
  }
})

test_that("logical predictors and outcomes work as in glm()", {
  d <- transform(mtcars, am = am == 1)
  expect_within(coef(quick_fit(mpg ~ am, d))["amTRUE"], 7.245, 0.2)
  expect_identical(draws_of(am ~ wt, d, binomial()), draws_of(am ~ wt, mtcars, binomial()))
})

test_that("dates and times are numbers since 1970, and keep their class", {
  d <- transform(airquality, day = as.Date("1973-05-01") + 0:152)
  d$moment <- as.POSIXct(d$day)
  by_day <- quick_fit(Temp ~ day, d)
  by_second <- quick_fit(Temp ~ moment, d)
  expect_within(coef(by_day)[2], 0.08237, 0.002)
  expect_within(coef(by_second)[2], 9.533e-07, 2e-8)
  expect_bad_input(predict(by_day, data.frame(day = d$moment[1])), "`day` is POSIXct")
  expect_bad_input(predict(by_day, data.frame(day = 1216)), "`day` is numeric")
  expect_bad_input(predict(by_second, data.frame(moment = d$day[1])), "`moment` is Date")
  expect_bad_input(predict(quick_fit(Temp ~ as.numeric(day), d), list(day = d$moment)), "`day`")
  d$lag <- d$day - d$day[1]
  hours <- data.frame(lag = as.difftime(48, units = "hours"))
  fit <- quick_fit(Temp ~ lag, d)
  expect_equal(unname(predict(fit, hours)), unname(predict(fit)[3]))
})

test_that("64-bit integers are their numbers, and large ids stay distinct", {
  skip_if_not_installed("bit64")
  d <- transform(mtcars, cyl = bit64::as.integer64(cyl), carb = bit64::as.integer64(carb))
  formula <- carb ~ cyl + I(cyl^2 / 3)
  expect_identical(draws_of(formula, d, poisson()), draws_of(formula, mtcars, poisson()))
  chicks <- as.data.frame(ChickWeight)
  chicks$id <- bit64::as.integer64("9007199254740992") + as.integer(chicks$Chick)
  chicks$Time[5] <- NA
  fit <- quick_fit(weight ~ Time + (1 | id), chicks)
  expect_identical(ngrps(fit), c(id = 50))
  for (row in c(1, 13, 25)) expect_equal(predict(fit, chicks[row, ]), predict(fit)[paste(row)])
  expect_identical(ngrps(quick_fit(weight ~ Time + (1 | factor(id)), chicks))[[1]], 50)
})

test_that("labelled columns are their numbers, with or without haven", {
  class <- c("haven_labelled", "vctrs_vctr", "double")
  d <- mtcars
  d$am <- structure(mtcars$am, labels = c(automatic = 0, manual = 1), class = class)
  expect_identical(draws_of(mpg ~ am, d), draws_of(mpg ~ am, mtcars))
  skip_if_not_installed("haven")
  d$am <- haven::labelled_spss(replace(mtcars$am, 1, 9), c(unknown = 9), na_values = 9)
  fit <- quick_fit(mpg ~ am + log(am + wt), d)
  expect_identical(unname(as.array(fit)), draws_of(mpg ~ am + log(am + wt), mtcars[-1, ]))
  expect_equal(predict(fit, d[2:3, ]), predict(fit)[1:2])
})

test_that("tibbles and data.tables give the same draws and are not changed", {
  skip_if_not_installed("tibble")
  skip_if_not_installed("data.table")
  formula <- Ozone ~ Wind + factor(Month)
  for (convert in list(tibble::as_tibble, data.table::as.data.table)) {
    d <- convert(airquality)
    fit <- quick_fit(formula, d)
    expect_identical(unname(as.array(fit)), draws_of(formula, airquality))
    expect_equal(predict(fit, d[1:3, ]), predict(fit)[1:3])
    expect_equal(d, convert(airquality))
  }
  data.table::setorderv(d, "Wind")
  expect_error(fitted(fit), "in place", class = "clbayes_no_data")
})

test_that("numbers read as text are noticed", {
  d <- transform(mtcars, wt = sub(".", ",", wt, fixed = TRUE))
  class <- "clbayes_numbers_as_text"
  suppressWarnings(expect_warning(quick_fit(mpg ~ wt, d), "`wt`.*decimal commas", class = class))
  stray <- transform(mtcars, wt = replace(as.character(wt), 3, "n/a"))
  suppressWarnings(expect_warning(quick_fit(mpg ~ wt, stray), class = class))
  expect_bad_input(quick_fit(wt ~ mpg, d), "`wt`")
  expect_bad_input(predict(quick_fit(mpg ~ wt, mtcars), d), "`wt`")
})

test_that("levels that differ by case or spaces stay apart, with a warning", {
  d <- transform(PlantGrowth, group = c("ctrl", "Ctrl", "ctrl ")[group])
  expect_warning(fit <- quick_fit(weight ~ group, d), "\"ctrl \"", class = "clbayes_similar_levels")
  expect_length(coef(fit), 3)
  expect_bad_input(predict(fit, data.frame(group = " ctrl")), "\" ctrl\"")
})

test_that("infinite values are named wherever they are", {
  expect_bad_input(quick_fit(mpg ~ log(am), mtcars), "`log(am)` is infinite in row Hornet 4 Drive")
  expect_bad_input(quick_fit(log(am) ~ wt, mtcars), "`log(am)` is infinite")
  expect_bad_input(quick_fit(mpg ~ wt, mtcars, weights = 1 / am), "`1/am` is infinite")
  expect_bad_input(quick_fit(mpg ~ wt, mtcars, offset = log(am)), "`log(am)` is infinite")
  expect_bad_input(quick_fit(mpg ~ wt + offset(log(am)), mtcars), "log(am))` is infinite")
})

test_that("empty rows are dropped, and an empty column is named", {
  expect_identical(nobs(quick_fit(mpg ~ wt, rbind(mtcars, NA))), 32L)
  expect_identical(draws_of(mpg ~ wt, rbind(mtcars, NA)), draws_of(mpg ~ wt, mtcars))
  expect_error(quick_fit(mpg ~ wt + hp, transform(mtcars, wt = NA)), "No complete rows.*`wt`\\.")
})

test_that("columns that are not numbers, labels or dates are named", {
  d <- cars
  d$nested <- as.list(1:50)
  d$z <- complex(real = 1:50)
  expect_bad_input(quick_fit(dist ~ nested, d), "`nested`")
  expect_bad_input(quick_fit(dist ~ z, d), "`z`")
  expect_identical(draws_of(dist ~ . - nested - z, d), draws_of(dist ~ speed, cars))
})

test_that("variables may come from the formula's environment", {
  distance <- cars$dist
  pace <- cars$speed
  degree <- 2
  fit <- quick_fit(distance ~ poly(pace, degree))
  expect_equal(predict(fit, data.frame(pace = 4, degree = 9)), predict(fit)[1])
  expect_identical(draws_of(cars$dist ~ cars$speed, NULL), draws_of(dist ~ speed, cars))
  expect_bad_input(predict(quick_fit(cars$dist ~ cars$speed), cars), "`cars$speed`")
})
