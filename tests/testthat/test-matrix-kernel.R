source_text <- "
typedef double real;
kernel void axpy(real a, global const real *x, global real *y) { // {braces} are plain text
  y[get_global_id(0)] += a * x[get_global_id(0)];
}
kernel void types(char c, uint u, long l, float f, constant short *s, global int *i,
                  global long *wide, global float *narrow) {
  i[0] = c + s[1];
  wide[0] = l - u;
  narrow[1] = 2 * f;
}
kernel void draw(global double *out, clb_seed seed) {
  const size_t k = get_global_id(0) + get_global_id(1) * get_global_size(0);
  out[k] = clb_normal(seed, 3, k);
}
kernel void group_sums(int n, global const double *x, local double *room, global double *out) {
  room[get_local_id(0)] = get_global_id(0) < n ? x[get_global_id(0)] : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) > 0) return;
  for (int k = 0; k < get_local_size(0); k++) out[get_group_id(0)] += room[k];
}
kernel void vectors(global double2 *x) { x[0] = 0; }"

test_that("a kernel is a function that changes none of its arguments", {
  device <- test_opencl()
  axpy <- cl_kernel(source_text, "axpy", device)
  expect_output(print(axpy), "axpy\\(\\w+ a, global const \\w+\\* x, global \\w+\\* y\\)")
  x <- matrix(1:262 / 2, 2, dimnames = list(c("a", "b"), NULL))
  y <- device_matrix(x, device)
  expect_identical(as.matrix(axpy(2, x, y)), 3 * x)
  expect_identical(as.matrix(axpy(y = y, 4L, y)), 5 * x)
  expect_identical(as.matrix(y), x)
  expect_identical(as.vector(axpy(1, 1:3, 1:3, .size = 2)), c(2, 4, 3))
  expect_identical(as.vector(axpy(1, numeric(), numeric())), numeric())
})

test_that("every scalar type is passed and returned", {
  types <- cl_kernel(source_text, "types", test_opencl())
  expect_identical(
    types(-5, 2^32 - 1, -2^40, 0.25, c(1, -300), i = 0L, wide = c(0, 7), narrow = c(1.5, 0, 3)),
    list(i = -305L, wide = c(-2^40 - 2^32 + 1, 7), narrow = c(1.5, 0.5, 3))
  )
  expect_error(types(128, 0, 0, 0, 1:2, 0, 0, 1:2), "char c.*128", class = "clbayes_bad_input")
  expect_error(types(0, -1, 0, 0, 1:2, 0, 0, 1:2), "uint u.*-1", class = "clbayes_bad_input")
  expect_error(types(0, 0, 0.5, 0, 1:2, 0, 0, 1:2), "long l", class = "clbayes_bad_input")
})

test_that("a kernel draws from the package's streams", {
  device <- test_opencl()
  draw <- cl_kernel(source_text, "draw", device)
  set.seed(1)
  drawn <- draw(matrix(0, 5, 7), .size = c(5, 7))
  set.seed(1)
  expect_identical(as.matrix(drawn), as.matrix(device_rnorm(5, 7, stream = 3, device = cpu())))
})

test_that("groups and local memory can be set", {
  group_sums <- cl_kernel(source_text, "group_sums", test_opencl())
  sums <- group_sums(10, 1:10, 4, numeric(3), .size = 10, .group = 4)
  expect_identical(as.vector(sums), c(10, 26, 19))
  expect_error(group_sums(1, 1, 1e9, 0), "local arrays", class = "clbayes_bad_input")
  expect_error(group_sums(1, 1, 1, 0, .group = 2^20), "allows", class = "clbayes_bad_input")
})

test_that("wrong arguments are refused before the kernel runs", {
  device <- test_opencl()
  axpy <- cl_kernel(source_text, "axpy", device)
  refused <- function(code, pattern) expect_error(code, pattern, class = "clbayes_bad_input")
  refused(axpy(1, 1), "takes 3 arguments, not 2")
  refused(axpy(1, 1, 1, 1), "takes 3 arguments, not 4")
  refused(axpy(1, 1, z = 1), "Unknown")
  refused(axpy(1:2, 1, 1), "one number")
  refused(axpy(1, "a", 1), "device matrix or ordinary numbers")
  refused(axpy(1, device_matrix(1, cpu()), 1), "Move it")
  refused(axpy(1, 1, 1, .size = -1), ".size")
  refused(cl_kernel(source_text, device = device), "axpy")
  refused(cl_kernel(source_text, "vectors", device), "double2")
})

test_that("the compiler's log is shown", {
  expect_error(
    cl_kernel(c("kernel void f(global double *x) {", "x[0] = misspelt; }"), device = test_opencl()),
    ":2:.*misspelt",
    class = "clbayes_build_failed"
  )
})

test_that("cl_kernel() needs text and an OpenCL device", {
  expect_error(cl_kernel(1), "source", class = "clbayes_bad_input")
  expect_error(cl_kernel(source_text, device = cpu()), "PoCL", class = "clbayes_no_device")
})
