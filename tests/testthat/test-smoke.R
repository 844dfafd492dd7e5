# The one file in CRAN's short run that puts each back end to work.
for (device in test_devices()) {
  test_that(paste("a fit and matrix work agree with base R on", device$kind), {
    model <- breaks ~ wool + tension
    fit <- quick_fit(model, warpbreaks, poisson(), device = device)
    expect_near_estimates(fit, glm(model, poisson(), warpbreaks))
    x <- as.matrix(cars)
    expect_equal(colSums(log(device_matrix(x, device))), colSums(log(x)))
  })
}
