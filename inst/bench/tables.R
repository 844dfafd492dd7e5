# The benchmarks' files as the vignettes' tables and sentences. A run is a result of `bench_read()`.

#' @param folder A string.
#' @returns A list of the runs that hold figures, named by their files.
read_runs <- function(folder) {
  files <- list.files(folder, "\\.csv$")
  names <- sort(sub("\\.csv$", "", files), method = "radix")
  runs <- lapply(file.path(folder, paste0(names, ".csv")), bench_read)
  Filter(nrow, stats::setNames(runs, names))
}

#' @param runs A list of runs.
#' @param script A string, such as "fits.R".
#' @returns The runs of that script.
runs_of <- function(runs, script) {
  Filter(function(run) grepl(paste("Rscript", script), attr(run, "facts")[["command"]]), runs)
}

#' Numbers as a reader wants them: three digits, or all of a whole part, and no exponent
#' @param x A double vector.
readable <- function(x) {
  one <- function(value) {
    tiny <- abs(value) < 1e-5 && value != 0
    # An R-hat needs its fourth digit.
    digits <- if (value > 1 && value < 1.1) 4 else 3
    format(value, digits = digits, scientific = tiny, big.mark = if (abs(value) >= 1e4) "," else "")
  }
  vapply(x, function(value) if (is.na(value)) "" else one(value), "", USE.NAMES = FALSE)
}

#' @param size A character vector, such as "1000000 x 100".
readable_size <- function(size) {
  numeric <- grepl("^[0-9]+( x [0-9]+)*$", size)
  parts <- lapply(strsplit(size[numeric], " x ", fixed = TRUE), as.numeric)
  replace(size, numeric, vapply(parts, function(part) paste(readable(part), collapse = " × "), ""))
}

#' @param size A character vector.
#' @returns The first number of each: the rows.
leading_size <- function(size) as.numeric(sub(" .*", "", size))

#' @param text A character vector.
#' @returns The same, with nothing that Markdown would act on.
escaped <- function(text) gsub("([][*_^$<>\\\\~`])", "\\\\\\1", text)

#' @param table A data frame of text.
print_table <- function(table) {
  if (NROW(table) == 0) {
    return(cat("\n\n*The results hold no such figure.*\n\n"))
  }
  table[] <- lapply(table, escaped)
  lines <- knitr::kable(table, "pipe", row.names = FALSE)
  # An alignment is repeated in every cell of the HTML, and the installed size is limited.
  lines[2] <- chartr(":", "-", lines[2])
  cat("\n", lines, "\n", sep = "\n")
}

#' @param figures Rows of runs.
#' @param target "must" or "aim".
#' @returns A logical vector, NA where there is no such target.
meets <- function(figures, target) {
  limit <- figures[[target]]
  met <- ifelse(figures$better == "higher", figures$value >= limit, figures$value <= limit)
  ifelse(is.na(limit), NA, met %in% TRUE)
}

#' Prints figures beside their targets, without the columns that would be empty
#' @param figures Rows of runs, or NULL.
print_figures <- function(figures) {
  if (NROW(figures) == 0) {
    return(print_table(NULL))
  }
  beside <- function(target, missed) {
    met <- meets(figures, target)
    ifelse(is.na(met), "", paste0(readable(figures[[target]]), ": ", ifelse(met, "met", missed)))
  }
  table <- data.frame(
    work = figures$work, size = readable_size(figures$size), on = figures$device,
    measure = figures$measure, figure = trimws(paste(readable(figures$value), figures$unit)),
    must = beside("must", "MISSED"), aim = beside("aim", "not met")
  )
  table$figure[is.na(figures$value)] <- "none"
  print_table(Filter(function(column) any(nzchar(column)), table))
}

#' @param runs A list of runs.
#' @param pattern A regular expression for `measure`.
#' @param device NULL, or a string that `device` must equal.
#' @returns Rows of runs, or NULL.
figures_like <- function(runs, pattern, device = NULL) {
  figures <- do.call(rbind, unname(runs))
  figures[grepl(pattern, figures$measure) & (is.null(device) | figures$device %in% device), ]
}

#' @param run A run.
describe_run <- function(run) describe_facts(attr(run, "facts"))

#' @param facts A result of `bench_read_facts()`.
#' @returns A sentence with the command, date and hardware.
describe_facts <- function(facts) {
  hardware <- intersect(c("device", "processor"), names(facts))
  rest <- facts[setdiff(names(facts), c("title", "command", "date", hardware))]
  labels <- ifelse(names(rest) %in% c("software", "system", "note"), "", paste0(names(rest), ": "))
  sprintf(
    "Measured by `%s` on %s, with %s (%s).", facts[["command"]], facts[["date"]],
    escaped(paste(facts[hardware], collapse = " and ")),
    escaped(paste0(labels, rest, collapse = "; "))
  )
}

is_grid_cell <- function(run) grepl(", [0-9]+ chains?$", run$measure) & has_grid(run)

has_grid <- function(run) any(startsWith(run$measure, "share of the limit, "))

#' The figures that miss what they must reach, but for the cells that `plot_grid()` shows
#' @param runs A list of runs.
missed_figures <- function(runs) {
  missed <- lapply(runs, function(run) run[meets(run, "must") %in% FALSE & !is_grid_cell(run), ])
  do.call(rbind, unname(missed))
}

#' @param runs A list of runs.
#' @returns Sentences on how many targets are met.
describe_targets <- function(runs) {
  count <- function(target) {
    met <- unlist(lapply(runs, function(run) meets(run, target)[!is_grid_cell(run)]))
    sprintf("%d of %d", sum(met, na.rm = TRUE), sum(!is.na(met)))
  }
  sprintf(
    "Leaving out the cells above, %s musts are met, and %s aims. These musts are missed:",
    count("must"), count("aim")
  )
}

#' Prints a whole run, folded under its title and command
#' @param run A run.
print_run <- function(run) {
  facts <- attr(run, "facts")
  cat(sprintf(
    "\n<details><summary>%s: `%s`</summary>\n\n%s\n", escaped(facts[["title"]]),
    sub("^Rscript ", "", facts[["command"]]), describe_run(run)
  ))
  print_figures(run[!is_grid_cell(run), ])
  cells <- run[is_grid_cell(run) & startsWith(run$measure, "time, "), ]
  if (nrow(cells) > 0) {
    cells$figure <- paste(readable(cells$value), cells$unit)
    key <- paste(cells$work, cells$size, cells$device)
    first <- !duplicated(key)
    times <- tapply(cells$figure, lapply(list(key, cells$measure), in_order), identity)
    times[is.na(times)] <- ""
    print_table(data.frame(
      work = cells$work[first], size = readable_size(cells$size[first]), times, check.names = FALSE
    ))
  }
  cat("</details>\n\n")
}

#' @param x A character vector.
#' @returns A factor whose levels are in order of first appearance.
in_order <- function(x) factor(x, unique(x))

#' @param run A run of comparison.R.
#' @returns A data frame with a row for each work and size: `work`, `size`, and the seconds `cpu`
#'   and the device's `compute`, `transfer` and `total`, which are NA if it did not run.
comparison_times <- function(run) {
  cpu <- run[run$measure == "compute" & startsWith(run$device, "CPU, "), ]
  on_device <- function(measure) {
    rows <- run[run$measure == measure & run$device == attr(run, "facts")[["device"]], ]
    rows$value[match(paste(cpu$work, cpu$size), paste(rows$work, rows$size))]
  }
  transfer <- on_device("transfer")
  compute <- ifelse(is.na(transfer), NA, on_device("compute"))
  data.frame(
    work = cpu$work, size = leading_size(cpu$size), cpu = cpu$value, compute = compute,
    transfer = transfer, total = compute + transfer
  )
}

#' @param run A run of comparison.R.
#' @returns Its rows that are the peers' times.
comparison_peers <- function(run) {
  ours <- startsWith(run$device, "CPU, ") | run$device == attr(run, "facts")[["device"]]
  run[run$measure == "compute" & !ours, ]
}

#' @param run A run of comparison.R.
#' @param work A string.
#' @returns The size from which the device wins, or NA.
winning_size <- function(run, work) {
  c(run$value[run$work == work & run$measure == "the device wins from"], NA)[[1]]
}

#' One row of text for each work that has any rows in `times`
#' @param times Rows of `comparison_times()`.
#' @param describe A function from one work's rows to a named list of strings.
by_work <- function(times, describe) {
  rows <- lapply(split(times, in_order(times$work)), function(own) {
    data.frame(work = own$work[1], describe(own), check.names = FALSE)
  })
  do.call(rbind, rows)
}

#' @param run A run of comparison.R.
#' @param times Its `comparison_times()`.
comparison_summary <- function(run, times) {
  by_work(times[!is.na(times$total), ], function(own) {
    last <- own[nrow(own), ]
    from <- winning_size(run, last$work)
    wins <- if (is.na(from)) "not at the largest" else paste("from", readable(signif(from, 2)))
    list(
      `the device wins` = if (all(own$total < own$cpu)) "at every size" else wins,
      `largest size` = readable(last$size), `CPU, s` = readable(last$cpu),
      `compute, s` = readable(last$compute), `transfer, s` = readable(last$transfer),
      `speed-up` = readable(signif(last$cpu / last$total, 2))
    )
  })
}

#' @param run A run of comparison.R.
describe_agreement <- function(run) {
  agrees <- run$value[run$measure == "agrees with the CPU"]
  sprintf(
    "The device's result agreed with the CPU's in %d of the %d comparisons.",
    sum(agrees, na.rm = TRUE), length(agrees)
  )
}

#' The sizes at which one time is longer than another, and by how much at most
#' @param times Rows of `comparison_times()`.
#' @param longer,shorter Double vectors, with a value for each row.
#' @param label A string that names their ratio.
where_longer <- function(times, longer, shorter, label) {
  times$ratio <- longer / shorter
  by_work(times[which(times$ratio > 1), ], function(own) {
    worst <- readable(signif(max(own$ratio), 2))
    stats::setNames(list(paste(readable(own$size), collapse = "; "), worst), c("sizes", label))
  })
}

comparison_losses <- function(times) {
  where_longer(times, times$total, times$cpu, "times slower, at worst")
}

comparison_transfer_bound <- function(times) {
  where_longer(times, times$transfer, times$compute, "transfer over compute, at worst")
}

comparison_peer_wins <- function(run, times) {
  peers <- comparison_peers(run)
  peers <- peers[peers$device != "OpenBLAS", ]
  theirs <- peers$value[match(paste(times$work, times$size), paste(peers$work, peers$size))]
  where_longer(times, times$compute, theirs, "times slower, at worst")
}

#' Each size's time and memory, before and after it grows tenfold
#' @param run A run of scaling.R.
#' @returns A data frame of text, or NULL.
growth_table <- function(run) {
  grown <- run$work[run$measure == "growth of time"]
  if (length(grown) == 0) {
    return(NULL)
  }
  steps <- function(measure, column = "value") {
    vapply(grown, function(work) {
      values <- as.numeric(run[[column]][run$work == work & run$measure == measure])
      paste(readable(values), collapse = " to ")
    }, "")
  }
  table <- data.frame(
    size = paste(steps("time", "size"), grown), seconds = steps("time"),
    growth = steps("growth of time"), `data and draws, MB` = steps("the data and the draws"),
    `extra on the host, MB` = steps("extra host memory"),
    `on the device, MB` = steps("device memory"), check.names = FALSE
  )
  Filter(function(column) any(nzchar(column)), table)
}
