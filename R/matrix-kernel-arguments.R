# How R's values become a user's kernel's arguments. Devices are taken to be little-endian.

kernel_type_bytes <- c(
  double = 8, float = 4, char = 1, uchar = 1, short = 2, ushort = 2, int = 4, uint = 4,
  long = 8, ulong = 8, clb_seed = 8
)

#' @param type A string: a type as the driver reports it.
#' @param kernel A list as in `choose_kernel()`. A `typedef` is looked up in its source.
#' @returns A name in `kernel_type_bytes`, or `NA`.
#' @noRd
scalar_type <- function(type, kernel) {
  source <- kernel$source
  shorten <- function(text) {
    if (text == "clb_real") text <- element_type(kernel$device)
    sub("^unsigned +", "u", sub("^unsigned$", "uint", text))
  }
  type <- shorten(type)
  if (!type %in% names(kernel_type_bytes)) {
    pattern <- "typedef\\s+((?:unsigned +)?\\w+)\\s+(\\w+)\\s*;"
    typedefs <- regmatches(source, gregexec(pattern, source, perl = TRUE))[[1]]
    # With several, the preprocessor chose, and which one is not known here.
    meanings <- if (length(typedefs) > 0) unique(typedefs[2, typedefs[3, ] == type])
    type <- if (length(meanings) == 1) shorten(meanings) else NA
  }
  if (type %in% names(kernel_type_bytes)) type else NA
}

element_type <- function(device) if (is_single(device)) "float" else "double"

is_signed_type <- function(type) type %in% c("char", "short", "int", "long")

#' @param values A numeric or logical vector.
#' @param parameter An element of `kernel_parameters()`.
#' @returns A raw vector.
#' @noRd
kernel_bytes <- function(values, parameter) {
  values <- as.double(values)
  bytes <- kernel_type_bytes[[parameter$type]]
  if (parameter$type %in% c("double", "float")) {
    return(writeBin(values, raw(), size = bytes))
  }
  low <- if (is_signed_type(parameter$type)) -2^(8 * bytes - 1) else 0
  fits <- !is.na(values) & values == round(values) & values >= low & values < low + 256^bytes
  if (!all(fits)) {
    abort("{.code {parameter$declaration}} cannot hold {values[!fits][1]}.")
  }
  shifted <- floor(rep(values, each = bytes) / 256^(seq_len(bytes) - 1))
  as.raw(shifted - 256 * floor(shifted / 256))
}

#' @param value What the user gave.
#' @param parameter An element of `kernel_parameters()`.
#' @param device The kernel's device.
#' @returns Raw bytes for a scalar, a number of bytes for a local array, or a device matrix. An
#'   output's matrix is shared with nothing.
#' @noRd
pack_kernel_argument <- function(value, parameter, device) {
  if (parameter$space == "local") {
    return(check_count(value, arg = parameter$name) * kernel_type_bytes[[parameter$type]])
  }
  is_numbers <- is.numeric(value) || is.logical(value)
  if (parameter$space == "private") {
    if (!is_numbers || length(value) != 1) {
      abort("{.code {parameter$declaration}} takes one number, not {describe(value)}.")
    }
    if (parameter$is_element) check_precision(as.double(value), device)
    return(kernel_bytes(value, parameter))
  }
  if (is_device_matrix(value) && parameter$is_element) {
    return(kernel_matrix(value, parameter, device))
  }
  if (!is_numbers) {
    abort(paste(
      "{.code {parameter$declaration}} takes",
      if (parameter$is_element) "a device matrix or ordinary" else "ordinary",
      "numbers, not {describe(value)}."
    ))
  }
  if (parameter$is_element) {
    return(upload_matrix(value, device))
  }
  bytes <- kernel_bytes(value, parameter) # carried as the bits of doubles
  carriers <- readBin(c(bytes, raw(7)), "double", ceiling(length(bytes) / 8))
  upload_matrix(carriers, without_rounding(device))
}

kernel_matrix <- function(x, parameter, device) {
  if (!same_device(x@device, device)) {
    abort(c(
      "{.arg {parameter$name}} is on {format(x@device)}, but the kernel is on {format(device)}.",
      "Move it with {.code device_matrix(x, device)}."
    ))
  }
  if (!parameter$is_output) {
    return(x)
  }
  new_device_matrix(.Call(ffi_matrix_assemble, matrix_handle(x), NULL, list()), device, x@labels)
}

#' @param packed The device matrix that the kernel wrote to.
#' @param value What the user gave for it.
#' @param parameter An element of `kernel_parameters()`.
#' @returns A device matrix, or an ordinary object shaped like `value`.
#' @noRd
unpack_kernel_output <- function(packed, value, parameter) {
  if (parameter$is_element) {
    return(new_device_matrix(matrix_handle(packed), packed@device, packed@labels))
  }
  size <- kernel_type_bytes[[parameter$type]]
  bytes <- writeBin(as.double(packed), raw())[seq_len(size * length(value))]
  if (parameter$type %in% c("float", "int")) {
    mode <- if (parameter$type == "int") "integer" else "double"
    value[] <- readBin(bytes, mode, length(value), size)
    return(value)
  }
  digits <- matrix(as.integer(bytes), size)
  if (is_signed_type(parameter$type)) digits[size, ] <- (digits[size, ] + 128) %% 256 - 128
  value[] <- colSums(digits * 256^(seq_len(size) - 1))
  value
}
