\name{predict.clbayes_gp}
\alias{predict.clbayes_gp}
\alias{predictive_interval.clbayes_gp}
\alias{posterior_epred.clbayes_gp}
\alias{posterior_linpred.clbayes_gp}
\alias{posterior_predict.clbayes_gp}
\alias{predictive_error.clbayes_gp}
\alias{fitted.clbayes_gp}
\alias{residuals.clbayes_gp}
\title{Predictions of a Gaussian process}
\description{
Given a draw of the parameters, the latent function is normal at any set of points.
\code{predict()} and \code{predictive_interval()} summarise the mixture of these normals exactly, without
simulating. \code{posterior_epred()} draws whole functions, jointly over the rows, and
\code{posterior_predict()} adds noise to them. \code{fitted()} is the function's posterior mean, as from
\code{predict()}, and \code{residuals()} is the response minus that.
}
\details{
Each draw takes a factorisation, so a prediction costs about as much as the fit, or more with
many rows. \code{ndraws} cuts that down.

The covariance of a smooth function at close points is singular, so joint draws add a jitter of
\code{1e-12 * magnitude^2} to its diagonal, and 100 times more each time that fails, up to \code{1e-4}.

The methods are those of a regression, \code{\link[=predict.clbayes_fit]{predict.clbayes_fit()}} and
\code{\link[=posterior_predict.clbayes_fit]{posterior_predict.clbayes_fit()}}, but take no \code{re.form}, \code{offset} or \code{weights}. The link is the
identity, so \code{type} and \code{transform} change nothing. A row with a missing value gives \code{NA}, and so
does one whose \code{mean} the data cannot estimate.
}
\examples{
fit <- fit_gp(dist ~ speed, cars, device = cpu())
new <- data.frame(speed = seq(0, 30, 2))
head(predict(fit, new, interval = "prediction"))
matplot(new$speed, t(posterior_epred(fit, new, ndraws = 20)), type = "l")
}
