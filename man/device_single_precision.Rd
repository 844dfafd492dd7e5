\name{device_single_precision}
\alias{device_single_precision}
\title{Device matrices in single precision}
\description{
On \code{opencl(precision = "single")} a \code{\link[=device_matrix]{device_matrix()}} holds floats, and every verb runs in
kernels that use no double. That halves the memory, and serves cards whose double precision is
slow or absent. A float has about 7 digits, and a magnitude from 1.2e-38 to 3.4e38.
}
\section{Range}{

A number that is too large for a float is an error, whether it comes in a matrix or as a scalar.
One that is too small gives a warning of class \code{clbayes_underflow}, and loses digits or becomes
0. Integers beyond 2^24 give a warning of class \code{clbayes_inexact}, and the matrix then has the
type double. A result beyond the range is \code{Inf} or 0, as one beyond a double's range is in R:
\code{exp(x)} is \code{Inf} from 88.8 on. Use \code{\link[=log_sum_exp]{log_sum_exp()}} and \code{log.p = TRUE} there.
}

\section{Accuracy}{

\itemize{
\item Arithmetic is rounded to a float after each operation.
\item The \link{device_reductions} accumulate in 48 bits, and may exceed a float's range. Counts, sums of
integers and subscripts are exact.
\item Products and factorisations have the error bounds of double precision, with 2^-23 in the place
of 2^-52. So \code{solve()} refuses a condition number above 2^23, and \code{qr()} has a \code{tol} of 1e-4.
\item \code{NA} and \code{NaN} stay distinct in transfers, indexing, elementwise operations and reductions. In
products and factorisations a GPU may turn \code{NA} into \code{NaN}.
\item \code{\link[=device_runif]{device_runif()}} and \code{\link[=device_rnorm]{device_rnorm()}} give the numbers of double precision, to a float's
accuracy.
}
}

\section{Mixing}{

Ordinary matrices and numbers are rounded to floats, and results come back as doubles. Device
matrices of two precisions cannot be mixed: convert one with \code{device_matrix(x, device)}.
}

\examples{
\dontshow{if (interactive() && nrow(opencl_devices()) > 0) (if (getRversion() >= "3.4") withAutoprint else force)(\{ # examplesIf}
x <- device_matrix(as.matrix(cars) / 3, opencl(precision = "single"))
colMeans(x) - colMeans(cars / 3)
\dontshow{\}) # examplesIf}
}
