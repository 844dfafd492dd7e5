\name{loo.clbayes_gp}
\alias{loo.clbayes_gp}
\alias{log_lik.clbayes_gp}
\alias{bayes_R2.clbayes_gp}
\alias{loo_R2.clbayes_gp}
\title{Cross-validate a Gaussian process}
\description{
The responses of a Gaussian process are not independent, so \code{log_lik()} gives the density of each
given all the others and a draw of the parameters. This has a closed form. \code{loo()} corrects for
what the left-out row says about the parameters, by Pareto smoothed importance sampling. With
\code{newdata}, \code{log_lik()} gives each new row's density given all the fitted rows.
}
\details{
Each draw takes a factorisation and the factor's inverse, about twice its cost in the fit.
\code{ndraws} cuts that down.

The methods are those of a regression: \link[=posterior_predict.clbayes_fit]{log_lik()},
\link[=loo.clbayes_fit]{loo()}, \code{waic()}, \link[=bayes_R2.clbayes_fit]{bayes_R2()} and \code{loo_R2()}. So
\code{\link[loo:loo_compare]{loo::loo_compare()}} can set the two kinds of model side by side. A process is not refitted, so
there is no \code{kfold()} or \code{k_threshold}.
}
\examples{
curve <- fit_gp(dist ~ speed, cars, device = cpu())
loo(curve)
}
