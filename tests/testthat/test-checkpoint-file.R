fit_saving <- function(path) {
  quietly(fit_glm(dist ~ speed, cars,
    chains = 1, draws = 5, seed = 1, refresh = 0, device = cpu(1), checkpoint = path
  ))
}

folder_files <- function(folder) list.files(folder, all.files = TRUE, no.. = TRUE)

test_that("a change to any byte, and any cut, is refused before the file is unserialised", {
  path <- withr::local_tempfile()
  fit_saving(path)
  bytes <- file_bytes(path)
  passes <- function(bytes) {
    writeBin(bytes, path)
    is_format_1(path) || has_right_checksum(path)
  }
  flipped <- function(at, bit) replace(bytes, at, xor(bytes[at], as.raw(2^bit)))
  expect_true(passes(bytes))
  expect_false(any(mapply(function(at) passes(flipped(at, at %% 8)), seq_along(bytes))))
  expect_false(any(mapply(function(at, bit) passes(flipped(at, bit)), rep(1:64, each = 8), 0:7)))
  sizes <- c(1:70, length(bytes) - c(1:40, 500))
  expect_false(any(vapply(sizes, function(size) passes(bytes[seq_len(size)]), NA)))

  damaged <- list(
    flipped(length(bytes) %/% 2, 4), bytes[1:20], utils::head(bytes, -1), c(bytes, as.raw(0)),
    replace(bytes, checksum_bytes, as.raw(0)), raw(length(bytes))
  )
  for (one in damaged) {
    writeBin(one, path)
    expect_refused(fit_saving(path), path, "damaged")
  }
})

test_that("the checksum covers all of a long file", {
  path <- withr::local_tempfile()
  write_checkpoint(path, list(format = checkpoint_format, result = sin(1:4e5)))
  expect_identical(read_checkpoint(path)$result, sin(1:4e5))
  bytes <- file_bytes(path)
  for (at in c(5e5, 1.5e6, 3.19e6)) {
    writeBin(replace(bytes, at, !bytes[at]), path)
    expect_refused(read_checkpoint(path), path, "damaged")
  }
})

test_that("a checkpoint of a later format asks for an update", {
  path <- withr::local_tempfile()
  write_checkpoint(path, list(format = checkpoint_format + 1L))
  expect_refused(fit_saving(path), path, "later version")
})

test_that("no other file is touched, whatever the checkpoint's name", {
  skip_on_os("windows")
  for (name in c("fit", "*", "f?t", "[a-z]it", strrep("n", 250))) {
    folder <- withr::local_tempdir()
    neighbours <- c("fit.partial", "fit.tmp", ".fit", "fit.md5", ".clbayes-notes")
    for (neighbour in neighbours) writeLines("mine", file.path(folder, neighbour))
    fit_saving(file.path(folder, name))
    expect_setequal(folder_files(folder), c(name, neighbours))
    expect_true(all(vapply(file.path(folder, neighbours), readLines, "") == "mine"))
  }
})

test_that("a write that fails or is killed leaves nothing behind", {
  folder <- withr::local_tempdir()
  path <- file.path(folder, "fit")
  writeLines("half", tempfile(partial_prefix(path), folder))
  other <- tempfile(partial_prefix("another fit"), folder)
  writeLines("half", other)
  fit_saving(path)
  expect_setequal(folder_files(folder), c("fit", basename(other)))

  before <- file_bytes(path)
  local_replacement("checksummed_start", function(path) stop("no space"))
  expect_warning(write_checkpoint(path, list()), "no space", class = "clbayes_checkpoint")
  expect_setequal(folder_files(folder), c("fit", basename(other)))
  expect_identical(file_bytes(path), before)
})

test_that("a link stays a link, and a private file private", {
  skip_on_os("windows")
  paths <- file.path(withr::local_tempdir(), c("file", "link"))
  file.create(paths[1])
  Sys.chmod(paths[1], "600")
  file.symlink(paths[1], paths[2])
  fit_saving(paths[2])
  expect_identical(Sys.readlink(paths[2]), paths[1])
  expect_identical(format(file.mode(paths[1])), "600")
  expect_s3_class(read_checkpoint(paths[1]), "clbayes_checkpoint")
})
