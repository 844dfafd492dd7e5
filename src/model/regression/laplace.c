#include "base/monitor.h"
#include "model/regression/group_level/effects.h"

enum { NEWTON_LIMIT = 100, MOST_CYCLES = 40 };

clb_status clb_glm_laplace_create(clb_glm_laplace *laplace, const clb_glm_layout *layout,
                                  clb_likelihood *likelihood, clb_error *err) {
  clb_arena *arena = likelihood->arena;
  const size_t n = layout->scalar_count, d = layout->population;
  clb_shrunk_slope *slopes = CLB_TAKE(arena, clb_shrunk_slope, layout->shrunk);
  *laplace = (clb_glm_laplace){.layout = layout,
                               .likelihood = likelihood,
                               .arena = arena,
                               .design = {layout->data, &likelihood->rows, layout->narrow},
                               .surrogates = CLB_TAKE(arena, clb_prior, layout->prior_count),
                               .direction = CLB_TAKE(arena, double, d),
                               .precision_cholesky = CLB_TAKE(arena, double, (d * d)),
                               .information = CLB_TAKE(arena, double, (n * n)),
                               .horseshoe = {layout->model->horseshoe, layout->shrunk,
                                             d + layout->group_level, .slopes = slopes}};
  clb_glm_make_points(layout, 1, arena, &laplace->point);
  clb_glm_make_points(layout, 1, arena, &laplace->trial);
  if (arena->failed) return clb_no_memory(err, "the model");
  for (size_t i = 0; i < layout->prior_count; i++) {
    laplace->surrogates[i] = clb_prior_smoothed(&layout->priors[i]);
  }
  for (size_t b = 0; b < layout->model->block_count; b++) {
    const clb_coef_block *block = &layout->model->blocks[b];
    for (size_t j = 0; j < block->count && block->kind == CLB_HORSESHOE_BLOCK; j++) {
      const double scale = block->priors[j].scale;
      clb_prior *own = &laplace->surrogates[clb_block_prior(layout, block) + j];
      *own = (clb_prior){CLB_NORMAL, 0, laplace->horseshoe.prior.slab_scale * scale, 0};
      *slopes++ = (clb_shrunk_slope){.index = block->first + j, .surrogate = own, .scale = scale};
    }
  }
  return layout->narrow > 0 ? clb_likelihood_need_rows(likelihood, err) : CLB_OK;
}

clb_status clb_glm_log_posterior(const clb_glm_laplace *laplace, clb_glm_point *point,
                                 clb_error *err) {
  clb_glm_constrain(laplace->layout, NULL, point);
  CLB_TRY(clb_likelihood_at(laplace->likelihood, 1, point->parameters, &point->value,
                            point->parameter_gradient, err));
  clb_glm_adjoint(laplace->layout, laplace->surrogates, NULL, point);
  if (!isfinite(point->value) || !clb_all_finite(laplace->layout->population, point->gradient)) {
    point->value = -INFINITY;
  }
  return clb_poll(err);
}

clb_status clb_glm_find_first_mode(clb_glm_laplace *laplace, clb_error *err) {
  const bool horseshoe = laplace->horseshoe.count > 0, wide = clb_glm_is_wide(laplace->layout);
  CLB_TRY(clb_glm_initialise(laplace, err));
  CLB_TRY(clb_glm_check_rank(laplace, err));
  /* A wide design's slopes are still zero here, so they are shrunk later, with the effects. */
  for (size_t round = 0; round < CLB_SHRINKING_ROUNDS && horseshoe && !wide; round++) {
    CLB_TRY(clb_glm_newton(laplace, round == 0 ? 8 : 1, err));
    clb_glm_shrink_surrogates(laplace);
    CLB_TRY(clb_glm_log_posterior(laplace, &laplace->point, err));
  }
  CLB_TRY(clb_glm_newton(laplace, NEWTON_LIMIT, err));
  CLB_TRY(clb_glm_check_mode(laplace, err));
  if (laplace->layout->group_level == 0) return CLB_OK;
  CLB_TRY(clb_effects_create(laplace, err));
  const clb_settling how = {.cycles = MOST_CYCLES, .shrinks = horseshoe && wide};
  return clb_effects_settle(laplace, how, err);
}
