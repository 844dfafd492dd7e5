#' @rdname compare_devices
#' @param x The result of `compare_devices()`.
#' @param ... Passed on to [print.data.frame()], [plot()] or [barplot()].
#' @export
print.clbayes_comparison <- function(x, ...) {
  figures <- c("first_call", "setup", "transfer", "compute", "total", "speedup")
  if (!all(c("device", "size", figures, "agrees", "note") %in% names(x)) || nrow(x) == 0) {
    return(NextMethod())
  }
  labels <- unique(x$device)
  for (label in labels) {
    rows <- as.data.frame(x)[x$device == label, ]
    shown <- rows[c(if (!anyNA(x$size)) "size", figures, if (label != labels[1]) "agrees")]
    shown[figures] <- lapply(shown[figures], formatC, digits = 3, format = "fg")
    cat(label, ", in seconds\n", sep = "")
    print(shown, row.names = FALSE, ...)
    if (label != labels[1]) writeLines(comparison_verdict(rows, labels[1]))
    cat("\n")
  }
  if (length(labels) == 1) cat("Only one device ran, so there is nothing to compare it with.\n")
  invisible(x)
}

#' @param rows One device's rows of a comparison.
#' @param reference A string: the first device.
#' @returns A character vector of sentences.
#' @noRd
comparison_verdict <- function(rows, reference) {
  at <- ifelse(is.na(rows$size), "", paste(" at size", format(rows$size, trim = TRUE)))
  state <- ifelse(is.na(rows$agrees), "Not compared", ifelse(rows$agrees, "Agrees", "DIFFERS"))
  # Every problem is told, but good news only once.
  told <- if (all(rows$agrees %in% TRUE)) nrow(rows) else !rows$agrees %in% TRUE
  verdict <- paste0(state, at, ": ", sub("[.]$", "", rows$note), ".")[told]
  if (nrow(rows) == 1) {
    return(verdict)
  }
  size <- crossover_size(rows)
  c(verdict, if (is.na(size)) {
    sprintf("It is not faster than %s at the largest size.", reference)
  } else if (all(rows$speedup > 1, na.rm = TRUE)) {
    sprintf("It is faster than %s at every size at which it ran.", reference)
  } else {
    sprintf("It is faster than %s from about size %s.", reference, format(signif(size, 2)))
  })
}

#' The size from which a device stays ahead, interpolated on logarithmic axes
#'
#' @inheritParams comparison_verdict
#' @returns A number; `NA` if the device is not ahead at the largest size at which it ran.
#' @noRd
crossover_size <- function(rows) {
  rows <- rows[is.finite(log(rows$speedup)), ]
  behind <- max(0, which(rows$speedup <= 1))
  if (behind == nrow(rows)) {
    return(NA_real_)
  }
  if (behind == 0) {
    return(rows$size[1])
  }
  pair <- rows[behind + 0:1, ]
  exp(stats::approx(log(pair$speedup), log(pair$size), 0)$y)
}

#' @rdname compare_devices
#' @export
plot.clbayes_comparison <- function(x, ...) {
  if (length(unique(x$size)) > 1) plot_time_curves(x, ...) else plot_time_bars(x, ...)
  invisible(x)
}

plot_time_curves <- function(x, xlab = "size", ylab = "seconds", log = "xy", ...) {
  devices <- split(as.data.frame(x), factor(x$device, unique(x$device)))
  graphics::plot(x$size, x$total, type = "n", xlab = xlab, ylab = ylab, log = log, ...)
  for (k in seq_along(devices)) {
    graphics::lines(devices[[k]]$size, devices[[k]]$total, type = "b", col = k, pch = k)
    size <- crossover_size(devices[[k]])
    if (k == 1 || is.na(size)) next
    graphics::abline(v = size, col = k, lty = "dashed")
    graphics::mtext(paste("wins from", format(signif(size, 2))), at = size, col = k, line = k - 2)
  }
  styles <- seq_along(devices)
  graphics::legend("topleft", names(devices), col = styles, pch = styles, lty = 1, bty = "n")
}

# Devices' names are long, so each stands above a horizontal bar, where an axis would drop some.
plot_time_bars <- function(x, xlab = "seconds", ylim = c(0, 2 * nrow(x) + 1), ...) {
  order <- rev(seq_len(nrow(x)))
  times <- rbind(x$compute, x$transfer, x$setup)[, order, drop = FALSE]
  times[is.na(times)] <- 0
  middles <- graphics::barplot(
    times,
    horiz = TRUE, space = c(0, rep(1, nrow(x) - 1)), xlab = xlab, ylim = ylim, ...,
    legend.text = c("compute", "transfer", "set-up, paid once"),
    args.legend = list(x = "top", horiz = TRUE, bty = "n")
  )
  labels <- paste0(x$device, ifelse(is.na(x$total), ": failed", ""))[order]
  graphics::text(0, middles + 0.65, labels, adj = c(0, 0), xpd = NA)
}
