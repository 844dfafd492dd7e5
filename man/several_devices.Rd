\name{several_devices}
\alias{several_devices}
\title{Several devices, and data larger than a device}
\description{
Several devices, and data larger than a device
}
\section{A list of devices}{

With \code{device = list(opencl(0, 0), opencl(0, 1), cpu())}, \code{\link[=fit_glm]{fit_glm()}} and \code{\link[=fit_glm_matrix]{fit_glm_matrix()}} give
each member a range of the rows, and all work at the same time. The shares follow the speed that
each member shows on up to a gigabyte of the data, in 64ths. A member too slow for one 64th gets
no rows. The printed fit says how the rows were split. On small data a list can be slower than
its best member, and a driver that runs on the CPU competes with \code{cpu()} for the cores.

Everything else uses the list's best member: its best GPU, else its \code{cpu()}, else its best OpenCL
device. That covers predictions, \link[=loo.clbayes_fit]{loo()}, \code{\link[=glm_log_density]{glm_log_density()}}, \code{\link[=multi_normal]{multi_normal()}}
fits, Gaussian processes and device matrices. A \code{\link[=device_matrix]{device_matrix()}} is never split: a fit to one
runs on its device alone.
}

\section{Data larger than a device}{

If a regression's data exceeds what is free of a device's budget (see \code{\link[=device_memory]{device_memory()}}), the
rows that fit stay there and the CPU computes the rest at the same time. A message of class
\code{clbayes_rows_on_cpu} and the printed fit say so. If hardly any rows fit, it is an error of class
\code{clbayes_no_device_memory}. Predictions and \code{loo()} send such data through the device in pieces.

The budget does not know what other programs hold. On a shared card, set
\code{options(clbayes.memory_budget = )} to the bytes that you can count on.
}

\section{Seeds and checkpoints}{

The posterior does not depend on the split, but the rounding of its sums does, and so do the
draws. A seed fixes the draws for a given split. Measured shares are remembered for each list and
shape of data until R ends, so a rerun in the same process gives the same draws. A checkpoint
stores them too. Another process, such as a worker, may measure other shares. The rows that fit
on a device change with its budget and with the matrices that it holds.
}

\examples{
\dontshow{if (interactive() && any(opencl_devices()$double_precision)) (if (getRversion() >= "3.4") withAutoprint else force)(\{ # examplesIf}
fit_glm(case ~ spontaneous + induced, infert, binomial(), device = list(opencl(), cpu()))
\dontshow{\}) # examplesIf}
}
\seealso{
\link{devices}, \link{size_limits}
}
