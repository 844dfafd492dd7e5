\name{size_limits}
\alias{size_limits}
\title{Limits on sizes}
\description{
A call past one of these limits is refused before it takes the memory, with the number and the
limit. The error has the class \code{clbayes_too_large}, or \code{clbayes_bad_input} for a single argument.
}
\details{
\tabular{ll}{
   what \tab at most \cr
   rows \tab 2^31 - 1 \cr
   values in the dense columns \tab no limit but memory: more than 2^31 are fine \cr
   dense coefficients (see below) \tab 46,340 \cr
   columns of one term of a formula \tab 10^7 \cr
   sparse entries, of all sparse columns and group terms \tab 2^31 - 1 \cr
   levels times coefficients of one group term \tab 2^29 \cr
   classes of a response \tab 10^6 \cr
   \code{chains} \tab 4096 \cr
   \code{draws} \tab 10^8, and 2^31 - 1 over all chains \cr
   \code{max_treedepth} \tab 20 \cr
   rows, or columns, of a device matrix \tab 2^31 - 1 \cr
   depth of a lazy expression \tab no limit \cr
}
}
\section{Memory on the host}{

Each of these may take half of the memory that is free, or the bytes in
\code{options(clbayes.matrix_limit = )}. Outside Linux, 16 GB are taken to be free.\tabular{ll}{
   what \tab bytes \cr
   the dense Hessian of a regression \tab 48 times the square of the dense coefficients \cr
   the draws of \code{\link[=fit_glm]{fit_glm()}} and \code{\link[=fit_glm_matrix]{fit_glm_matrix()}} \tab 8 for each value kept \cr
   the dense columns that a term of a formula makes \tab 8 times rows times columns \cr
   contrasts other than \code{contr.treatment} \tab 8 times the square of the levels \cr
   a matrix of draws by rows, as from \code{\link[=posterior_predict]{posterior_predict()}} \tab 8 times draws times rows \cr
}


The \emph{dense coefficients} are the intercept and the dense columns, once for each linear predictor,
and the auxiliary parameters. Sparse columns and group effects are not among them, so give a wide
design to \code{\link[=fit_glm_matrix]{fit_glm_matrix()}} as a sparse matrix. Flat, constant and positive priors do make
sparse columns dense, and allow at most 4000 of them.
}

\section{Memory on an OpenCL device}{

A regression's data may exceed both the device's largest buffer and its memory: see
\link{several_devices}. A \code{\link[=device_matrix]{device_matrix()}} must fit in one buffer and in what is free of the budget;
otherwise the error has the class \code{clbayes_no_device_memory}. \code{\link[=device_memory]{device_memory()}} shows the budget.
On \code{cpu()} it must fit in the host's memory.
}

\examples{
try(fit_glm(dist ~ speed, cars, chains = 4000, draws = 1e6, device = cpu()))
}
