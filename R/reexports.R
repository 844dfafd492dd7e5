#' @importFrom stats gaussian sigma nobs
NULL

#' @importFrom rstantools posterior_interval
#' @export
rstantools::posterior_interval

#' @importFrom rstantools nsamples
#' @export
rstantools::nsamples

#' @importFrom rstantools prior_summary
#' @export
rstantools::prior_summary

#' @importFrom nlme fixef
#' @export
nlme::fixef

#' @importFrom nlme ranef
#' @export
nlme::ranef

#' @importFrom nlme VarCorr
#' @export
nlme::VarCorr
