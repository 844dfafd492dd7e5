#' Refuse a matrix that memory cannot hold, before any work is done
#'
#' @param cells A count of doubles.
#' @param what A string: the matrix, for the message.
#' @param remedy A character vector of cli markup.
#' @noRd
check_matrix_fits <- function(cells, what, remedy = NULL) {
  bytes <- 8 * cells
  limit <- getOption("clbayes.matrix_limit")
  if (!is.null(limit)) check_number(limit, 1, arg = "clbayes.matrix_limit")
  if (is.null(limit) && bytes < 2e8) {
    return(invisible())
  }
  # Half, because R copies a matrix at nearly any use of it.
  limit <- limit %||% (free_host_bytes() / 2)
  if (bytes > limit) {
    abort(c(
      "There is no room for {what}: it takes {gigabytes(bytes)}; the limit is {gigabytes(limit)}.",
      remedy, "{.code options(clbayes.matrix_limit = )} sets the limit, in bytes."
    ), "too_large")
  }
}

#' The positions up to a count, as a list of consecutive blocks
#'
#' @param count,size Counts: of all positions, and of those in a full block.
#' @noRd
index_blocks <- function(count, size) {
  lapply(seq_len(ceiling(count / size)), function(k) ((k - 1) * size + 1):min(k * size, count))
}

gigabytes <- function(bytes) paste(signif(bytes / 1e9, 2), "GB")

#' The memory that this process can still take: as Linux reports it, and otherwise 16 GB
#'
#' @noRd
free_host_bytes <- function() {
  number <- function(path, key = "") {
    lines <- read_lines_or_none(path)
    as.double(gsub("[^0-9]", "", lines[startsWith(lines, key)][1]))
  }
  free <- c(
    1024 * number("/proc/meminfo", "MemAvailable:"), number("/sys/fs/cgroup/memory.max"),
    number("/sys/fs/cgroup/memory/memory.limit_in_bytes")
  )
  if (all(is.na(free))) 16e9 else min(free, na.rm = TRUE)
}
