\name{other_packages}
\alias{other_packages}
\title{Fits in emmeans, marginaleffects, ggeffects, tidybayes, insight and performance}
\description{
A fit of \code{\link[=fit_glm]{fit_glm()}} works in these packages with no further set-up. \code{ggpredict()} and insight
also take a Gaussian process or a \code{\link[=multi_normal]{multi_normal()}} fit, which emmeans and marginaleffects refuse.
}
\details{
\tabular{lll}{
   package \tab calls \tab notes \cr
   emmeans \tab \code{emmeans()}, \code{pairs()}, \code{emtrends()} \tab group terms are left out \cr
   marginaleffects \tab \code{predictions()}, \code{comparisons()}, \code{slopes()} \tab take \code{ndraws}, \code{re.form} \cr
   ggeffects \tab \code{predict_response()}, \code{ggpredict()}, \code{ggemmeans()} \tab  \cr
   tidybayes \tab \code{spread_draws()}, \code{add_epred_draws()} and their kin \tab  \cr
   insight \tab \code{get_data()}, \code{model_info()}, \code{get_parameters()}, \code{get_predicted()} \tab  \cr
   performance \tab \code{r2()} \tab the median of \link[=bayes_R2.clbayes_fit]{bayes_R2()} \cr
}
}
\section{emmeans}{

\code{type = "response"} undoes the link. For a Gaussian or Gamma response it also undoes \code{log()},
\code{sqrt()}, \code{scale()} and their kin, with any arithmetic around them and a constant added inside,
as in \code{2 * log(y + 1)}. What the data cannot estimate is \code{NA}. Offsets are treated as they are
for \code{\link[stats:glm]{stats::glm()}}, and rows of weight 0 are left out.

An ordinal model is summarised on its latent scale, centred on the mean cutpoint. \code{mode = "prob"}
gives each level's probability instead, as a categorical model always does. The levels are then a
factor named like the response, and an \code{offset} goes to \code{ref_grid()}, not to \code{emmeans()}.
}

\section{marginaleffects}{

The types are \code{"response"}, \code{"link"} and \code{"prediction"}. \code{hypotheses(fit, "b2 = b3")} is about
the coefficients of \link[=coef.clbayes_glm]{fixef()}. It gives a linear hypothesis's posterior mean
and standard deviation, with a normal interval, and uses the delta method for any other. For
quantiles of the draws, use the \code{hypothesis} argument of \code{predictions()} or \code{comparisons()}.
A call that needs a prediction which the data cannot estimate is an error.
}

\section{ggeffects}{

The values are those of \link[=predict.clbayes_fit]{predict()}. They are the population's, although
ggeffects lists a first group under "Adjusted for". With \code{type = "random"}, the groups named in
\code{terms} or \code{condition} get their own effects. Ordinal, categorical and \code{\link[=multi_normal]{multi_normal()}} fits need
ggeffects 2.0.
}

\section{performance}{

The marginal R2 of a multilevel fit is the share of the population-level terms in the same total
variance as the conditional R2 has.
}

\examples{
\dontshow{if (requireNamespace("emmeans")) (if (getRversion() >= "3.4") withAutoprint else force)(\{ # examplesIf}
fit <- fit_glm(breaks ~ wool + tension, warpbreaks, poisson(), device = cpu())
emmeans::emmeans(fit, ~tension, type = "response")
\dontshow{\}) # examplesIf}
}
