# Simulation-based calibration (Talts, Betancourt, Simpson, Vehtari and Gelman, 2018). Parameters
# are drawn from the prior and data from the model; if the sampler is exact, each true value's rank
# among the posterior draws is uniform.
#
#   Rscript calibration.R [--device=cpu] [--replications=1000] [--only=poisson,horseshoe]
#                         [--out=ranks.csv]

source(system.file("bench", "helpers.R", package = "clbayes"))
source(system.file("bench", "calibration-cases.R", package = "clbayes"))

device <- bench_device()
replications <- bench_option("replications", 1000)
bench_header(sprintf("Calibration, %d replications", replications), device)

tables <- lapply(Filter(bench_selected, names(calibration_cases)), function(name) {
  counts <- rank_counts(calibration_ranks(calibration_cases[[name]], replications, device))
  smallest <- min(1, nrow(counts) * uniformity_p_values(counts))
  cat(sprintf("%-22s %2d quantities, smallest adjusted p %.3g\n", name, nrow(counts), smallest))
  data.frame(case = name, device = device$kind, quantity = rownames(counts), counts)
})
out <- bench_option("out")
if (!is.null(out)) utils::write.csv(do.call(rbind, tables), out, row.names = FALSE)
