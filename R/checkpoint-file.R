# Raise this, and convert older files in read_checkpoint(), whenever an element changes its meaning.
checkpoint_format <- 2L

# The checksum is the list's first element, which R's serialisation 2 puts in these bytes.
checksum_bytes <- 31:62

# A list of six elements that starts with the integer 1, as R serialises it: format 1's first bytes.
format_1_start <- writeBin(c(0x313L, 6L, 13L, 1L, 1L), raw(), endian = "big")

checkpoint_remedy <- "It is left as it is. Name another file, or delete this one to start afresh."

#' A checkpoint's contents, or `NULL` if there is no such file
#'
#' @param path A string.
#' @noRd
read_checkpoint <- function(path) {
  if (!file.exists(path) || file.size(path) == 0) {
    return(NULL)
  }
  # R can crash on unserialising damaged bytes, so the checksum comes first.
  stored <- tryCatch(
    if (is_format_1(path) || has_right_checksum(path)) readRDS(path),
    error = function(e) NULL, warning = function(w) NULL
  )
  if (!inherits(stored, "clbayes_checkpoint")) {
    abort(c("{.val {path}} is not a checkpoint, or is damaged.", checkpoint_remedy), "checkpoint")
  }
  if (!isTRUE(stored$format <= checkpoint_format)) {
    abort("The checkpoint {.val {path}} needs a later version of clbayes. Update it.", "checkpoint")
  }
  stored$checksum <- NULL
  stored
}

# Format 1 is known by bytes that it has, so that a later file cannot become one by losing some.
is_format_1 <- function(path) {
  connection <- gzfile(path, "rb")
  on.exit(close(connection))
  length(grepRaw(format_1_start, readBin(connection, "raw", 64), fixed = TRUE)) > 0
}

has_right_checksum <- function(path) {
  start <- readBin(path, "raw", max(checksum_bytes))
  identical(start[1:2], charToRaw("X\n")) && identical(start, checksummed_start(path))
}

#' A file's first bytes, with the checksum of all its others in place
#'
#' @param path A string.
#' @returns A raw vector.
#' @noRd
checksummed_start <- function(path) {
  connection <- file(path, "rb", raw = TRUE)
  on.exit(close(connection))
  start <- readBin(connection, "raw", max(checksum_bytes))
  checksum <- cli::hash_raw_md5(start[-checksum_bytes])
  while (length(piece <- readBin(connection, "raw", 2^20)) > 0) {
    checksum <- cli::hash_md5(paste0(checksum, cli::hash_raw_md5(piece)))
  }
  replace(start, checksum_bytes, charToRaw(checksum))
}

#' Replace a checkpoint in one step, so that a kill leaves the old one or the new one
#'
#' A failure only warns, because the draws in memory are worth more than their copy.
#'
#' @param path A string.
#' @param contents A list.
#' @noRd
write_checkpoint <- function(path, contents) {
  partial <- tempfile(partial_prefix(path), dirname(path))
  on.exit(unlink(partial, expand = FALSE), add = TRUE)
  problem <- tryCatch(
    {
      file.create(partial)
      if (file.exists(path)) Sys.chmod(partial, file.mode(path) | "600", use_umask = FALSE)
      save_with_checksum(contents, partial)
      file.rename(partial, path)
    },
    error = identity,
    warning = identity
  )
  if (inherits(problem, "condition")) {
    warn("The checkpoint {.val {path}} was not written: {conditionMessage(problem)}", "checkpoint")
  }
}

save_with_checksum <- function(contents, path) {
  contents <- c(list(checksum = raw(length(checksum_bytes))), contents)
  saveRDS(structure(contents, class = "clbayes_checkpoint"), path, version = 2, compress = FALSE)
  start <- checksummed_start(path)
  connection <- file(path, "r+b", raw = TRUE)
  on.exit(close(connection))
  writeBin(start, connection)
}

partial_prefix <- function(path) paste0(".clbayes-", cli::hash_md5(basename(path)), "-")

#' Delete what a process left that was killed while it wrote this checkpoint
#'
#' @param path A string.
#' @noRd
remove_partial_files <- function(path) {
  pattern <- paste0("^\\", partial_prefix(path), "[0-9a-f]+$")
  unlink(list.files(dirname(path), pattern, all.files = TRUE, full.names = TRUE), expand = FALSE)
}
