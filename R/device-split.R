share_steps <- 64
timed_values <- 2^27

is_device_list <- function(x) is.list(x) && !is.object(x)

#' Read a list of devices
#'
#' @param devices A plain list.
#' @returns A list of `clbayes_device`s.
#' @noRd
as_device_list <- function(devices) {
  devices <- lapply(unname(devices), as_device)
  if (length(devices) == 0 || !all(vapply(devices, inherits, NA, "clbayes_device"))) {
    abort(c(
      "A list of devices must hold one or more of {.code cpu()} and {.code opencl()}.",
      "It cannot hold {.val auto} or another list."
    ))
  }
  twice <- anyDuplicated(lapply(devices, `[[`, "ids"))
  if (twice > 0) abort("The list of devices has {format(devices[[twice]])} twice. Name it once.")
  devices
}

#' Resolve a list of devices
#'
#' @inheritParams as_device_list
#' @inheritParams resolve_device
#' @returns The best member. With `several`, it has all of them in `members`, the CPU last.
#' @noRd
resolve_device_list <- function(devices, cores, several, single) {
  members <- lapply(devices, resolve_device, cores = cores, single = single)
  on_host <- vapply(members, function(member) member$kind == "cpu", NA)
  best <- members[[1]]
  if (!all(on_host)) {
    found <- best_device(lapply(members[!on_host], function(member) device_at(member$ids)))
    is_best <- function(member) identical(member$ids, as.integer(c(found$platform, found$device)))
    prefer_host <- found$type == "CPU" && any(on_host)
    best <- if (prefer_host) members[on_host][[1]] else Find(is_best, members)
  }
  if (several && length(members) > 1) best$members <- members[order(on_host)]
  best
}

#' Decide which rows of a regression go where
#'
#' @param device The result of `resolve_device()`.
#' @param data The data list that the C code reads.
#' @param chains A whole number: the parameter vectors in a pass.
#' @param earlier `NULL`, or the `split` of an earlier run, whose shares are kept if they apply.
#' @returns The device. If it does not take all the rows itself, it has a `split`: a list of
#'   `devices`, their `rows`, the `shares` that were measured and the `key` of that measurement.
#' @noRd
split_rows <- function(device, data, chains, earlier = NULL) {
  members <- members_of(device)
  if (!is.null(data$device_dense) || (length(members) == 1 && device$kind == "cpu")) {
    return(device)
  }
  key <- if (length(members) > 1) speed_key(members, data, chains)
  shares <- if (is.null(key)) 1 else if (identical(earlier$key, key)) earlier$shares
  shares <- shares %||%
    remembered("shares", key, coarse_shares(vapply(members, rows_per_second, 0, data, chains)))
  wanted <- diff(c(0, round(cumsum(shares) * data$rows)))
  rows <- rows_that_fit(members, wanted, data, chains)
  if (sum(rows) == 0 || (length(members) == 1 && rows == data$rows)) {
    return(device)
  }
  last <- length(members)
  if (sum(rows) < data$rows) {
    members <- c(members, list(resolve_device(cpu(device$threads))))
    rows <- c(rows, data$rows - sum(rows))
  }
  device$split <- list(devices = members, rows = rows, shares = shares, key = key)
  if (length(rows) > last || (members[[last]]$kind == "cpu" && rows[last] > wanted[last])) {
    inform(c(
      "The data exceeds the device's free memory, so the CPU takes the rows that do not fit.",
      "The split is: {format(device)}."
    ), "rows_on_cpu")
  }
  device
}

#' The rows that each device takes, when it passes those that it has no room for to the next
#'
#' @param members A list of concrete devices.
#' @param wanted Numbers of rows.
#' @inheritParams split_rows
#' @noRd
rows_that_fit <- function(members, wanted, data, chains) {
  rows <- double()
  for (k in seq_along(members)) {
    offered <- sum(wanted[seq_len(k)]) - sum(rows)
    rows[k] <- row_capacity(members[[k]], data, chains, sum(rows), offered)
  }
  rows
}

#' How many of a range of rows one device has room for
#'
#' @inheritParams split_rows
#' @param first,rows Whole numbers: the rows before the range, and in it.
#' @noRd
row_capacity <- function(device, data, chains, first, rows) {
  request <- list(first = first, rows = rows, batch = chains)
  data["y"] <- list(NULL) # spares its check
  ask <- function() .Call(ffi_row_capacity, data, request, device_placement(device))
  if (ask() == rows) {
    return(rows)
  }
  gc() # dead device matrices hold memory until they are collected
  ask()
}

#' A string for all that the devices' relative speed depends on much
#'
#' @inheritParams rows_that_fit
#' @noRd
speed_key <- function(members, data, chains) {
  sizes <- c(data$rows, length(data$centre), length(data$sparse$row), data$classes, chains)
  paste(c(vapply(members, format, ""), data$family, round(log2(1 + sizes))), collapse = " ")
}

#' @inheritParams split_rows
#' @returns A number: a device's speed in a pass.
#' @noRd
rows_per_second <- function(device, data, chains) {
  per_row <- 1 + length(data$centre) + length(data$sparse$row) / data$rows
  rows <- row_capacity(device, data, chains, 0, min(data$rows, ceiling(timed_values / per_row)))
  if (rows == 0) {
    return(0)
  }
  request <- list(first = 0, rows = rows, batch = chains, seconds = 0.05)
  # The first calls pack the data, and others may be disturbed.
  rows / max(min(.Call(ffi_time_rows, data, request, device_placement(device))$seconds), 1e-7)
}

#' Round shares down, and give the fastest device the rest: it loses least by a few more rows
#'
#' @param speeds Numbers, not negative.
#' @noRd
coarse_shares <- function(speeds) {
  steps <- if (sum(speeds) > 0) floor(share_steps * speeds / sum(speeds)) else speeds
  fastest <- which.max(speeds)
  replace(steps, fastest, share_steps - sum(steps[-fastest])) / share_steps
}

#' What C's `placement_from_r()` reads, for split rows
#'
#' @param split The element of that name in a result of `split_rows()`.
#' @noRd
split_placement <- function(split) {
  used <- split$rows > 0
  shards <- Map(c, lapply(split$devices[used], device_placement), rows = split$rows[used])
  if (length(shards) == 1) shards[[1]] else c(shards[[1]], list(shards = shards))
}
