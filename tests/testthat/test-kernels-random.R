test_that("whatever form is planned for a shape and a device's limits agrees", {
  # Each case builds a program, which takes PoCL several times as long as a GPU's driver.
  is_gpu <- device_at(resolve_device(test_opencl())$ids)$type == "GPU"
  for (seed in seq_len(if (is_gpu) 8 else 2)) expect_random_shape_agrees(seed)
})
