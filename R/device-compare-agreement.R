#' Whether a device always gave the same result as another
#'
#' @param reference A result with no device matrix in it.
#' @param values A list of such results.
#' @param tolerance A number.
#' @returns A list: `agrees`, a flag or `NA`; and `note`, a string about the worst difference.
#' @noRd
judge_agreement <- function(reference, values, tolerance) {
  found <- do.call(c, lapply(values, differences, reference = reference, tolerance = tolerance))
  if (length(found) == 0) {
    return(list(agrees = NA, note = "the result holds nothing to compare"))
  }
  worst <- found[[which.max(vapply(found, function(one) one$excess, 0))]]
  list(agrees = worst$excess <= 1, note = worst$note)
}

#' @inheritParams judge_agreement
#' @param value A result.
#' @returns A list with, for each comparable part: `excess`, its difference over the largest that is
#'   allowed, and `note`.
#' @noRd
differences <- function(reference, value, tolerance) {
  if (inherits(reference, "clbayes_fit") && inherits(value, "clbayes_fit")) {
    return(draw_differences(as.array(reference), as.array(value)))
  }
  if (!is.list(reference) && !is.atomic(reference) || is.null(reference) && is.null(value)) {
    return(list())
  }
  if (!identical(outline(reference), outline(value))) {
    return(mismatch("the results have different types or shapes"))
  }
  if (is.list(reference)) {
    return(do.call(c, unname(Map(differences, reference, value, tolerance))))
  }
  if (is.numeric(reference) || is.logical(reference)) {
    return(number_differences(as.double(reference), as.double(value), tolerance))
  }
  if (identical(reference, value)) list() else mismatch("the results differ")
}

outline <- function(x) list(mode(x), length(x), dim(x))

mismatch <- function(note) list(list(excess = Inf, note = note))

#' @param reference,value Numeric vectors of one length.
#' @inheritParams judge_agreement
#' @noRd
number_differences <- function(reference, value, tolerance) {
  finite <- is.finite(reference)
  same_kind <- finite & is.finite(value) | is.na(reference) & is.na(value) | value == reference
  if (!all(same_kind %in% TRUE)) {
    return(mismatch("missing or infinite values are in different places"))
  }
  size <- abs(reference[finite])
  gap <- abs(value - reference)[finite]
  largest <- max(0, (gap / pmax(size, mean(size)))[gap > 0])
  excess <- if (largest == 0) 0 else largest / tolerance
  list(list(excess = excess, note = sprintf("largest relative difference %.2g", largest)))
}

#' @param reference,value Arrays of draws: iterations by chains by parameters.
#' @noRd
draw_differences <- function(reference, value) {
  if (!identical(dimnames(reference)[[3]], dimnames(value)[[3]]) || !all(is.finite(value))) {
    return(mismatch("the fits have different parameters, or draws that are not finite"))
  }
  moments <- lapply(list(reference, value), function(draws) {
    squares <- sweep(draws, 3, colMeans(draws, dims = 2))^2
    rbind(draw_statistics(draws), draw_statistics(squares))
  })
  error <- sqrt(rowSums(cbind(moments[[1]][, "mcse_mean"], moments[[2]][, "mcse_mean"])^2, TRUE))
  gap <- abs(moments[[1]][, "mean"] - moments[[2]][, "mean"])
  count <- dim(reference)[3]
  if (all(error == 0) && any(moments[[1]][seq_len(count), "sd"] > 0, is.na(moments[[1]][, "sd"]))) {
    return(list()) # too few draws to estimate the errors
  }
  # A fixed parameter has no Monte Carlo error, only rounding.
  score <- ifelse(gap == 0, 0, gap / (error + 1e-8 * abs(moments[[1]][, "mean"])))
  # The errors are estimates themselves, hence Student's t. A false alarm has odds of 1 in 1000.
  limit <- stats::qt(1 - 0.0005 / length(score), df = 30)
  worst <- which.max(score)
  list(list(excess = score[[worst]] / limit, note = sprintf(
    "largest difference %.2g Monte Carlo errors (limit %.2g), in the %s of %s",
    score[[worst]], limit, if (worst <= count) "mean" else "variance", rownames(moments[[1]])[worst]
  )))
}
