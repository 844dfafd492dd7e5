\name{clbayes_conditions}
\alias{clbayes_conditions}
\title{Classes of errors, warnings and messages}
\description{
Each condition has the class \code{clbayes_error}, \code{clbayes_warning} or \code{clbayes_message},
and one class of its own. Programs can rely on the classes; the words may change.
}
\section{Errors}{
\describe{
\item{\code{clbayes_bad_input}}{An argument or the data cannot be used.}
\item{\code{clbayes_improper}}{The posterior does not exist: see \link{sampler_limits}.}
\item{\code{clbayes_numerical}}{A matrix is singular or not positive definite, or no point has a finite
  density.}
\item{\code{clbayes_too_large}}{A size is past one of the \link{size_limits}.}
\item{\code{clbayes_wrong_gradient}}{The gradient given to \code{\link{fit_density}} is not its value's.}
\item{\code{clbayes_checkpoint}}{A \link[=checkpoints]{checkpoint} is refused. As a warning, one could
  not be written.}
\item{\code{clbayes_fit_format}}{A later release saved this fit.}
\item{\code{clbayes_no_data}, \code{clbayes_no_effect_draws}}{The fit did not keep what the call needs,
  or its data has been changed in place.}
\item{\code{clbayes_different_rows}}{Models that were fitted to different rows are compared.}
\item{\code{clbayes_no_package}}{The call needs a package that is not installed.}
\item{\code{clbayes_worker_failed}}{One of the \link{workers} died.}
\item{\code{clbayes_no_device}}{There is no such device, it lacks the double precision asked of it, or
  this process is a \link[=device_processes]{fork}.}
\item{\code{clbayes_no_device_memory}}{A request is over the budget or the largest buffer, or the driver
  refused it.}
\item{\code{clbayes_no_host_memory}}{An allocation on the host failed.}
\item{\code{clbayes_build_failed}}{The driver refused a program or a kernel. The message holds the
  compiler's log or the driver's code.}
\item{\code{clbayes_device_failed}}{Every build of a program gave other results than the CPU, or
  another call of OpenCL failed. The message names the step.}
\item{\code{clbayes_rounding}}{\link[=single_precision]{Single precision} is too coarse for this fit. A
  milder case is a warning.}
}
}
\section{Warnings}{
\link{sampling_options} lists those about the chains, and \link{formula_data} those about the data.
\describe{
\item{\code{clbayes_prior_tail}}{The posterior lies far out in a prior's tail.}
\item{\code{clbayes_ambiguous_weights}}{The weights are not whole numbers, and their reading matters.}
\item{\code{clbayes_weights}}{A result had to assume something about the weights. Also a message.}
\item{\code{clbayes_noise_free}}{A jitter stands in for the noise of a Gaussian process.}
\item{\code{clbayes_unestimable}, \code{clbayes_lost_values}, \code{clbayes_outside_link}}{A prediction is
  missing: the data cannot estimate it, a term has no value for its row, or the linear predictor is
  outside the link's range.}
\item{\code{clbayes_pareto_k}, \code{clbayes_p_waic}}{Some rows' estimates in \code{loo()} or
  \code{waic()} are unreliable.}
\item{\code{clbayes_device_fallback}}{The GPU that \code{"auto"} chose failed, so the job ran on the CPU.}
\item{\code{clbayes_devices_disagree}, \code{clbayes_device_unused}}{In \code{\link{compare_devices}},
  results differ, or the code did not run on a device.}
\item{\code{clbayes_recycling}}{Lengths do not divide, in an operation on a device matrix.}
\item{\code{clbayes_underflow}, \code{clbayes_inexact}}{A \link[=device_single_precision]{float} cannot
  hold a number's digits.}
}
}
\section{Messages}{
\describe{
\item{\code{clbayes_resumed}}{The fit goes on from a checkpoint.}
\item{\code{clbayes_unused}}{An argument of rstanarm has no effect here.}
\item{\code{clbayes_effects_thinned}}{Only some draws of the group effects are kept.}
\item{\code{clbayes_subset}}{A plot shows only some parameters, rows or replicates.}
\item{\code{clbayes_needs_double}, \code{clbayes_rows_on_cpu}}{The CPU takes work for which the device
  lacks the precision, or rows for which it lacks the memory.}
\item{\code{clbayes_no_device_to_compare}}{\code{compare_devices()} found only the CPU.}
}
}
\examples{
tryCatch(fit_glm(dist ~ absent, cars), clbayes_bad_input = conditionMessage)
}
