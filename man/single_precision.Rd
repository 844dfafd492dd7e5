\name{single_precision}
\alias{single_precision}
\title{Single precision}
\description{
Consumer cards compute 16 to 64 times faster in single precision than in double, and Apple's and
many of Intel's GPUs have no double precision at all. \code{opencl(precision = "single")} uses none.
So does \code{opencl()} on a device that has none, and so does \code{"auto"} for a regression's fit where
double precision is absent or at least 12 times slower.
}
\section{Fits}{

\code{\link[=fit_glm]{fit_glm()}} and \code{\link[=fit_glm_matrix]{fit_glm_matrix()}} find the mode and its Hessian on the CPU, in double
precision. The device then computes only how far the log likelihood bends away from its tangent
plane there. That is a small number however many rows there are, so the posterior is the same as
in double precision. A linear model needs no pass over the data after its set-up, and so does not
use the device at all. The printed fit says which precision ran.

Each fit compares its log likelihood with the CPU's at up to 16 points that the sampler visited,
and prints the typical error. An error of 0.01 moves no posterior mean by more than about 0.01
standard deviations. Above 0.02 there is a warning of class \code{clbayes_rounding}. Above 1, early in
the warm-up, it is an error of that class. If \code{"auto"} chose the precision, either makes the fit
run again on the CPU. Such errors need data of about ten digits' information in all, such as
billions of counts, or a response with hardly any noise. A negative binomial's dispersion in the
thousands, or hundreds of thousands of group effects, can come near the limit too.

The set-up runs at the CPU's speed. On a card with fast double precision, it can cost more than
the faster passes save.
}

\section{Other work}{
\tabular{ll}{
   work \tab on a device in single precision \cr
   \code{\link[=device_matrix]{device_matrix()}} \tab holds and computes about 7 digits \cr
   \code{\link[=glm_log_density]{glm_log_density()}} \tab about 6 digits, and numbers up to 1e38 \cr
   predictions, \link[=loo.clbayes_fit]{loo()}, \code{\link[=fit_gp]{fit_gp()}}, \code{\link[=multi_normal]{multi_normal()}} \tab run on the CPU \cr
}


The last row comes with a message of class \code{clbayes_needs_double}, which \code{device = cpu()} avoids.
}

\examples{
\dontshow{if (interactive() && nrow(opencl_devices()) > 0) (if (getRversion() >= "3.4") withAutoprint else force)(\{ # examplesIf}
fit_glm(case ~ spontaneous + induced, infert, binomial(), device = opencl(precision = "single"))
\dontshow{\}) # examplesIf}
}
\seealso{
\link{devices}, \code{\link[=check_setup]{check_setup()}}
}
