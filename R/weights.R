#' Bring a response's weights to the scale on which the model reads them
#'
#' @param response A result of `encode_response()`.
#' @param model A model list.
#' @returns The response.
#' @noRd
read_weights <- function(response, model) {
  if (!is.null(model$weight_scale) && !is.null(response$weights)) {
    response$weights <- response$weights * model$weight_scale
  }
  response
}

#' Does a row's weight divide its variance, rather than repeat the row?
#'
#' @inheritParams read_weights
#' @noRd
has_precision_weights <- function(model) {
  identical(model$weights_are, "precisions") &&
    model$family$family %in% c("gaussian", "Gamma", "multi_normal")
}
