bench <- new.env()
sys.source(system.file("bench", "calibration-cases.R", package = "clbayes"), bench)

smallest_p <- function(name, replications, device) {
  ranks <- withr::with_preserve_seed(
    bench$calibration_ranks(bench$calibration_cases[[name]], replications, device)
  )
  min(bench$uniformity_p_values(bench$rank_counts(ranks, bins = 5)))
}

for (device_name in names(test_devices())) {
  test_that(paste("true values rank uniformly among the draws on", device_name), {
    device <- test_devices()[[device_name]]
    for (name in setdiff(names(bench$calibration_cases), c("jacobian", "wrong_jacobian"))) {
      expect_gt(smallest_p(name, if (device_name == "cpu") 60 else 20, device), 1e-4, label = name)
    }
  })
}

test_that("calibration catches a wrong Jacobian", {
  expect_gt(smallest_p("jacobian", 60, cpu()), 1e-3)
  expect_lt(smallest_p("wrong_jacobian", 60, cpu()), 1e-4)
})
