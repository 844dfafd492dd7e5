\name{checkpoints}
\alias{checkpoints}
\title{Checkpoints}
\description{
With \code{checkpoint = "file"}, a fit saves its draws as they come. If R is stopped or killed, the
same call goes on from the file and gives the draws of an unbroken run. Every later release reads the
file.
}
\details{
The first checkpoint is written when warm-up ends, so a run that was stopped earlier starts again.
Later ones follow every 50 draws, or less often if writing would take over 5\% of the time. A finished
checkpoint returns its fit at once, and the file is never deleted.

A call with no \code{seed} takes the checkpoint's. On another kind of device, or under another version
of the package, the chains may have to warm up again before they go on. The draws so far are kept.

Each checkpoint is written to a hidden file in the same folder, named \file{.clbayes-} and a hash, and
then renamed. If R is killed in between, the next run deletes that file.
}
\section{What is refused}{
A refusal has the class \code{clbayes_checkpoint}, and leaves the file as it is. The causes are a
damaged file; other data, priors or weights, or another model; and other settings, which the message
names. \code{\link{fit_gp}} and \code{\link{multi_normal}} compare factorisations of the data, so their
checkpoints need a BLAS, and for \code{multi_normal()} a device, that rounds as the first did.
}
\section{A changed density}{
The \emph{definition} of the \code{fn} of \code{\link{fit_density}} is its code, the variables that it
names, and in turn the definitions of the functions among them, up to 2000 objects. It leaves out
packages' functions, and whatever changed during the run, such as a counter or a cache. What \code{fn}
reads from files, options or compiled code shows only in its values, so it is also evaluated again.
\itemize{
\item With the same definition, the log density must be the same at 100 draws and, for a checkpoint, at
  100 other points that were tried. Half of each are those of lowest density.
\item With a changed one, \code{\link{add_draws}} and a finished checkpoint are refused, with the names
  of what changed. An unfinished checkpoint goes on if the log density is the same at every draw and at
  up to 2000 other points. So a run that \code{fn} itself stopped, at a deadline or by an error, can go
  on once that is mended.
}
}
\section{Checkpoints of release 0.1.0}{
That release had other default priors. Its checkpoints go on when the call spells out those of the
following that the model has, and a refusal lists them.
\preformatted{prior = normal(0, 2.5, autoscale = TRUE)
prior = hs(global_scale = 0.01, slab_scale = 2.5) # for hs()
prior_intercept = normal(m, 2.5, autoscale = TRUE)
prior_aux = exponential(1, autoscale = TRUE)
prior_covariance = decov()}
\code{m} is the response's mean in a Gaussian model with the identity link, and otherwise 0. These
files have no checksum and no definition of \code{fn}, which is evaluated at every draw instead. Of a
device matrix or a column of dates, they know only each column's mean and standard deviation.
}
\examples{
path <- tempfile()
first <- fit_glm(dist ~ speed, cars, checkpoint = path, device = cpu())
again <- fit_glm(dist ~ speed, cars, checkpoint = path, device = cpu())
identical(as.array(first), as.array(again))
unlink(path)
}
