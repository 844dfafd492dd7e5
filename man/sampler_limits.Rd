\name{sampler_limits}
\alias{sampler_limits}
\title{Posteriors that are refused, and where the sampler is slow}
\description{
Every draw comes from exact Markov chain Monte Carlo, so a hard posterior costs time, and the
\link[=sampling_options]{warnings} say when it costs accuracy.
\code{vignette("how-it-works", package = "clbayes")} has the method.
}
\section{Posteriors that do not exist}{
These are refused with an error of class \code{clbayes_improper}:
\itemize{
\item flat priors on collinear columns, or on columns that separate the data;
\item flat priors where a Gaussian mean of zero, under the log link, fits about as well as any;
\item a Gaussian model that fits exactly;
\item a Student t model that fits so many rows exactly that \code{sigma} collapses to zero: over half of
  them, or a share of about \code{nu / (nu + 1)} if \code{nu} is fixed. Ratings and other responses with
  many ties do this;
\item a flat prior on \code{sigma}, with fewer rows than flat coefficients plus 4;
\item a flat prior on a dispersion, a shape or \code{nu}, unless the data rule out its limit at infinity;
\item flat priors on group standard deviations, and any flat prior under \code{prior_PD = TRUE}.
}
A flat prior on the negative binomial's dispersion always has infinite mass at the Poisson limit. Where
the fit is accepted no chain can reach that mass, and the draws are those of a prior cut at 1e12.
}
\section{Several modes}{
A prior that disagrees with the data can give several modes. Regressions and Gaussian processes are
searched for them, and the chains jump between up to 8. \code{clbayes_second_mode} is given if a mode
with over 1\% of the mass is not among those, or if under 2\% of the jumps out of it would be accepted.

A heavy-tailed prior far narrower than the standard errors gives each borderline slope two modes. With
more than three such slopes there are too many, and the fit warns. \code{\link{fit_density}} knows
nothing of its density's structure, and looks for one mode.

Student's t can treat a row as an outlier or bend to it, and each choice is a mode. The search tries heavy
and light tails, and a fit without the rows that are far out in any one dense column. It can miss rows
that are unusual only in a sparse column, or only in a combination of columns.
}
\section{Slow cases}{
\itemize{
\item Under wide priors, a column that separates the data has a posterior with a wall on one side and a
  long tail on the other, and NUTS takes over. Hundreds of such columns, such as the rare levels of a
  factor in a binary model, are slow. A group term or a tighter \code{prior} is both faster and a better
  model.
\item Group terms with over ten variances and correlations in all mix more slowly, above all in a binary
  model, and can need more \code{draws}.
\item The kink of \code{laplace()} takes many short steps: about 24 with 100 weakly determined slopes,
  where \code{student_t()} takes 3.
\item With group terms, Student t's \code{sigma} and \code{nu} get a tenth to a quarter as many effective
  draws as draws, and fewer with very few rows.
\item \code{hs()} on a wide sparse design mixes slowly when most coefficients are not near zero.
\item With Gamma's inverse link, a step that leaves the predictor's positive range counts as a
  divergence. The log link has no such wall.
}
}
\seealso{\link{size_limits}}
