\name{clbayes_fit}
\alias{clbayes_fit}
\title{Fitted models}
\description{
Every fitting function, such as \code{\link[=fit_glm]{fit_glm()}} or \code{\link[=fit_gp]{fit_gp()}}, returns a \code{clbayes_fit}. It is a list
of plain R data, so \code{\link[=saveRDS]{saveRDS()}} works and the saved fit opens on a machine without OpenCL. Use
the methods below rather than its elements.
}
\details{
\tabular{ll}{
   task \tab methods \cr
   report \tab \code{\link[=summary.clbayes_fit]{summary.clbayes_fit()}}, \code{\link[=prior_summary.clbayes_glm]{prior_summary.clbayes_glm()}}, \code{\link[=coef.clbayes_glm]{coef.clbayes_glm()}} \cr
   draws \tab \code{\link[=as.array.clbayes_fit]{as.array.clbayes_fit()}}, \code{\link[=posterior_interval.clbayes_fit]{posterior_interval.clbayes_fit()}} \cr
   predict \tab \code{\link[=predict.clbayes_fit]{predict.clbayes_fit()}}, \code{\link[=posterior_predict.clbayes_fit]{posterior_predict.clbayes_fit()}}, \code{\link[=predict.clbayes_gp]{predict.clbayes_gp()}} \cr
   check \tab \code{\link[=plot.clbayes_fit]{plot.clbayes_fit()}}, \code{\link[=pp_check]{pp_check()}}, \code{\link[=bayes_R2.clbayes_fit]{bayes_R2.clbayes_fit()}} \cr
   compare \tab \code{\link[=loo.clbayes_fit]{loo.clbayes_fit()}}, \code{\link[=update.clbayes_fit]{update.clbayes_fit()}} \cr
   other packages \tab \code{\link[=tidy.clbayes_glm]{tidy.clbayes_glm()}}, \link{draws_methods}, \link{other_packages} \cr
}
}
\examples{
fit <- fit_glm(dist ~ speed, cars, device = cpu())
class(fit)
dim(as.array(fit))
}
