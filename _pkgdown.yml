template:
  bootstrap: 5

reference:
  - title: Fitting
    contents:
      - clbayes-package
      - fit_glm
      - fit_glm_matrix
      - fit_gp
      - fit_density
      - families
      - multi_normal
      - priors
      - formula_data
      - sampling_options
      - sampler_limits

  - title: Reading a fit
    contents:
      - clbayes_fit
      - summary.clbayes_fit
      - as.array.clbayes_fit
      - coef.clbayes_glm
      - coef.clbayes_gp
      - posterior_interval.clbayes_fit
      - prior_summary.clbayes_glm
      - glm_accessors
      - multi_normal_methods
      - plot.clbayes_fit
      - plot.clbayes_gp

  - title: Predicting and checking
    contents:
      - predict.clbayes_fit
      - predict.clbayes_gp
      - posterior_predict.clbayes_fit
      - pp_check
      - bayes_R2.clbayes_fit
      - loo.clbayes_fit
      - loo.clbayes_gp

  - title: Longer and larger runs
    contents:
      - update.clbayes_fit
      - add_draws
      - checkpoints
      - several_devices
      - finished_chains
      - size_limits

  - title: Other packages
    contents:
      - draws_methods
      - tidy.clbayes_glm
      - other_packages

  - title: Devices
    contents:
      - devices
      - opencl_devices
      - check_setup
      - compare_devices
      - single_precision
      - device_memory
      - device_counters
      - device_processes

  - title: Device matrices
    contents:
      - device_matrix
      - device_sparse_matrix
      - device_runif
      - device_elementwise
      - device_host_verbs
      - device_single_precision
      - device_reductions
      - device_indexing
      - device_diagonals
      - device_products
      - device_cholesky
      - device_triangular
      - device_solve
      - device_qr

  - title: Pieces for your own models
    contents:
      - glm_log_density
      - multi_normal_log_density
      - gp_exp_quad_cov
      - cholesky_adjoint
      - log_sum_exp
      - cl_kernel

  - title: Settings and conditions
    contents:
      - clbayes_options
      - clbayes_conditions
