# The vignettes' plots of the benchmarks' files. They need tables.R.

#' Draws a logarithmic axis with plain labels at the powers of `base`
#' @param side 1 or 2.
#' @param base A number.
log_axis <- function(side, base = 10) {
  at <- base^(-8:12)
  labels <- ifelse(at < 1e-3 | at > 1e4, sub("e\\+?(-?)0*", "e\\1", sprintf("%.0e", at)), at)
  graphics::axis(side, at, labels, las = 1)
}

#' Draws panels under one legend
#' @param count A whole number of panels.
#' @param columns A whole number.
#' @param draw A function of a panel's number.
#' @param legend A list of arguments of `legend()`.
#' @param margins Four numbers: each panel's margins, in lines.
plot_panels <- function(count, columns, draw, legend, margins = c(3, 3.7, 1.6, 1)) {
  columns <- min(count, columns)
  before <- graphics::par(
    mfrow = c(ceiling(count / columns), columns), oma = c(2.6, 0, 0, 0), mar = margins,
    mgp = c(1.7, 0.5, 0), tcl = -0.3, cex = 0.8, cex.main = 1
  )
  on.exit(graphics::par(before))
  for (panel in seq_len(count)) draw(panel)
  graphics::par(fig = c(0, 1, 0, 1), oma = rep(0, 4), mar = rep(0, 4), new = TRUE)
  graphics::plot.new()
  legend$legend <- paste0(legend$legend, "    ")
  across <- ceiling(length(legend$legend) / 2)
  do.call(graphics::legend, c(list("bottom", bty = "n", ncol = across), legend))
}

#' Seconds against size, with a panel for each work
#' @param run A run of comparison.R.
#' @param works A character vector. Those that the run lacks are left out.
#' @param xlab A string.
plot_comparison <- function(run, works, xlab) {
  times <- comparison_times(run)
  works <- intersect(works, times$work)
  if (length(works) == 0) {
    return(print_table(NULL))
  }
  peers <- comparison_peers(run)
  peers <- peers[peers$work %in% works, ]
  libraries <- unique(peers$device)
  style <- data.frame(
    name = c("cpu", "total", "compute", "transfer", libraries),
    legend = c("CPU", "device", "its compute", "its transfer", libraries),
    col = c("black", "#D55E00", "#D55E00", "#0072B2", c("grey55", "#009E73")[seq_along(libraries)]),
    lty = c(1, 1, 2, 3, rep(1, length(libraries))), pch = c(16, 16, NA, 1, seq_along(libraries) + 2)
  )
  draw <- function(panel) {
    own <- times[times$work == works[panel], ]
    for (name in libraries) {
      theirs <- peers[peers$work == works[panel] & peers$device == name, ]
      own[[name]] <- theirs$value[match(own$size, leading_size(theirs$size))]
    }
    seconds <- as.matrix(own[style$name])
    seconds[seconds <= 0] <- NA
    graphics::plot(range(own$size), range(seconds, na.rm = TRUE),
      type = "n", log = "xy", axes = FALSE, frame.plot = TRUE, xlab = xlab, ylab = "",
      main = works[panel]
    )
    graphics::title(ylab = "seconds", line = 2.7)
    log_axis(1, if (xlab == "rows") 10 else if (xlab == "n") 4 else 2)
    log_axis(2)
    graphics::abline(v = winning_size(run, works[panel]), col = "grey55", lty = 2)
    for (k in seq_len(nrow(style))) {
      do.call(graphics::lines, c(list(own$size, seconds[, k], type = "o"), style[k, -(1:2)]))
    }
  }
  plot_panels(length(works), 3, draw, as.list(style[-1]))
}

#' Each cell's share of its limit: works down, and shapes and chains across
#' @param run A run of shapes.R or cpu-shapes.R.
plot_grid <- function(run) {
  cells <- run[startsWith(run$measure, "share of the limit, "), ]
  for (device in unique(cells$device)) plot_cells(cells[cells$device == device, ])
}

#' @param cells The rows of one device's shares.
plot_cells <- function(cells) {
  work <- in_order(cells$work)
  size <- in_order(cells$size)
  chains <- in_order(sub(".*, ([0-9]+) chains?$", "\\1", cells$measure))
  width <- nlevels(chains) + 0.4
  x <- (as.integer(size) - 1) * width + as.integer(chains)
  y <- -as.integer(work)
  before <- graphics::par(mar = c(0.5, 10, 4.2, 0.5), cex = 0.75)
  on.exit(graphics::par(before))
  graphics::plot.new()
  graphics::plot.window(range(x) + c(-0.5, 0.5), range(y) + c(-0.5, 0.5), xaxs = "i", yaxs = "i")
  fill <- ifelse(meets(cells, "aim") %in% TRUE, "#A6D0E8", "#E8F1F5")
  fill[meets(cells, "must") %in% FALSE] <- "#F4B6A0"
  graphics::rect(x - 0.5, y - 0.5, x + 0.5, y + 0.5, col = fill, border = "white")
  graphics::text(x, y, floor(cells$value))
  label <- function(...) graphics::mtext(..., cex = 0.75)
  label(levels(work), 2, 0.5, at = -seq_len(nlevels(work)), las = 1)
  label(as.character(chains)[!duplicated(x)], 3, 0.2, at = unique(x))
  label("chains", 3, 0.2, at = min(x) - 0.7, adj = 1)
  middles <- tapply(x, size, function(own) mean(range(own)))
  graphics::mtext(readable_size(levels(size)), 3, 1.3, at = middles, cex = 0.65)
  graphics::title(cells$device[1], line = 3)
}
