#' Random numbers made on a device
#'
#' These fill a [device_matrix()] where it lives, with no transfer. The generator is Philox4x32-10,
#' which is counter-based: element `k`, counted down the columns, depends only on `seed`, `stream`
#' and `k`. Every device, [cpu()] included, gives the same bits in double precision, and the same
#' numbers to a float's accuracy in single precision. Different streams of one seed are
#' independent. The numbers are not those of [runif()] and [rnorm()].
#'
#' A uniform number has 52 random bits, and on the unit interval is never 0 or 1. Normal numbers
#' come from Box and Muller's transform.
#'
#' @param nrow,ncol Whole numbers.
#' @param min,max Numbers: the limits of the uniform distribution.
#' @param mean,sd Numbers: the normal distribution's mean and standard deviation.
#' @param seed A whole number from 0 to 2^53; or `NULL` to draw one from R's generator, so that
#'   [set.seed()] fixes the result.
#' @param stream A whole number from 0 to 2^53.
#' @inheritParams device_matrix
#' @returns A device matrix.
#' @seealso [cl_kernel()], whose kernels can draw from the same streams.
#' @examples
#' set.seed(1)
#' z <- device_rnorm(1e5, device = cpu())
#' mean(z^2)
#' as.matrix(device_runif(2, 3, seed = 42, stream = 1, device = cpu()))
#' @export
device_runif <- function(nrow, ncol = 1, min = 0, max = 1, seed = NULL, stream = 0, device = NULL) {
  check_number(min)
  check_number(max, min)
  check_number(max - min)
  random_matrix(nrow, ncol, seed, stream, device, is_normal = FALSE, shift = min, scale = max - min)
}

#' @rdname device_runif
#' @export
device_rnorm <- function(nrow, ncol = 1, mean = 0, sd = 1, seed = NULL, stream = 0, device = NULL) {
  check_number(mean)
  check_number(sd, 0)
  random_matrix(nrow, ncol, seed, stream, device, is_normal = TRUE, shift = mean, scale = sd)
}

#' @inheritParams device_runif
#' @param is_normal,shift,scale The other fields of C's `clb_distribution`.
#' @noRd
random_matrix <- function(nrow, ncol, seed, stream, device, is_normal, shift, scale) {
  shape <- as.integer(c(check_count(nrow, 0), check_count(ncol, 0)))
  check_count(stream, 0, 2^53)
  distribution <- list(
    seed = check_count(seed %||% new_stream_seed(), 0, 2^53, "seed"), stream = stream,
    is_normal = is_normal, shift = shift, scale = scale
  )
  with_matrix_device(device, function(device) {
    check_precision(as.double(c(shift, scale, shift + scale)), device)
    handle <- .Call(ffi_matrix_random, shape, distribution, device_placement(device))
    new_device_matrix(handle, device)
  })
}

# R's generators give about 32 bits at a time.
new_stream_seed <- function() sum(floor(stats::runif(2) * 2^26) * c(1, 2^26))
