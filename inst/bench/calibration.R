# Simulation-based calibration (Talts, Betancourt, Simpson, Vehtari and Gelman, 2018). Parameters
# are drawn from the prior and data from the model; if the sampler is exact, each true value's rank
# among the posterior draws is uniform.
#
#   Rscript calibration.R [--device=cpu] [--replications=1000] [--seed=0] [--only=poisson,horseshoe]
#                         [--chains=3] [--precision=single] [--ranks=FILE.csv]
#
# Replication i has the seed `--seed` + i. Each case's rank counts are added to the file of
# `--ranks` as it ends, and the cases that the file already holds are skipped, so a run can resume.
# More `--chains`, a divisor of 99, give the same number of draws in fewer passes.
for (file in c("helpers.R", "calibration-cases.R")) {
  source(system.file("bench", file, package = "clbayes"))
}

device <- bench_device()
replications <- bench_option("replications", 1000)
seed <- bench_option("seed", 0)
chains <- bench_option("chains", 3)
bench_header(sprintf("Calibration, %d replications", replications), device)

file <- bench_option("ranks", tempfile())
if (!file.exists(file)) {
  facts <- bench_facts(device)
  columns <- paste(c("case", "quantity", paste0("bin", 1:20)), collapse = ",")
  writeLines(c(paste0("# ", names(facts), ": ", facts), columns), file)
}
done <- utils::read.csv(file, comment.char = "#")$case

for (name in setdiff(Filter(bench_selected, names(calibration_cases)), done)) {
  ranks <- calibration_ranks(calibration_cases[[name]], replications, device, seed, chains)
  counts <- rank_counts(ranks)
  utils::write.table(data.frame(name, rownames(counts), counts), file,
    append = TRUE, sep = ",", row.names = FALSE, col.names = FALSE
  )
  p <- c(uniformity_p_values(counts), moment_p_values(rank_counts(ranks, bins = 100)))
  bench_report("smallest p-value times the number of tests", min(1, length(p) * p), "", work = name)
}
