# What tools/demo shows. The variable CLBAYES_DEVICE names another device.
library(clbayes)

devices <- opencl_devices()
if (nrow(devices) > 0) {
  cat("\nOpenCL devices:\n")
  print(devices[c("platform", "device", "name", "type", "double_precision")], row.names = FALSE)
}
device <- Sys.getenv("CLBAYES_DEVICE")
if (!nzchar(device)) {
  # The CPU back end is faster than an OpenCL driver that runs on the CPU.
  has_gpu <- any(devices$type != "CPU" & devices$double_precision)
  if (!has_gpu) cat("\nNo GPU with double precision was found, so the CPU does the work.\n")
  device <- if (has_gpu) opencl() else cpu()
}

cat("\nWho survived the Titanic: a logistic regression on its 2201 passengers and crew.\n\n")
counts <- as.data.frame(datasets::Titanic)
people <- counts[rep(seq_len(nrow(counts)), counts$Freq), ]
fit <- fit_glm(Survived ~ Class * Sex + Age, people, binomial(), seed = 1, device = device)
print(fit)
