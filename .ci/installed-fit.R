# Rscript installed-fit.R LIBRARY OPENCL: fits a model with the package in LIBRARY. OPENCL, TRUE or
# FALSE, says whether that build must find a device.
arguments <- commandArgs(TRUE)
library(clbayes, lib.loc = arguments[1])
has_opencl <- nrow(opencl_devices()) > 0
stopifnot(has_opencl == as.logical(arguments[2]))

model <- breaks ~ wool + tension
expected <- coef(summary(glm(model, poisson(), warpbreaks)))
for (device in c(list(cpu(2)), if (has_opencl) list(opencl()))) {
  fit <- fit_glm(model, warpbreaks, poisson(), seed = 1, refresh = 0, device = device)
  stopifnot(abs(coef(fit) - expected[, "Estimate"]) < 0.2 * expected[, "Std. Error"])
  cat("Fitted on", format(device), "\n")
}
