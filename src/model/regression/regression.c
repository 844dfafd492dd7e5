/* The regression's life: it makes its parts in order, and each reads those before it. */
#include "model/regression/regression.h"

#include "model/regression/group_level/resident.h"
#include "model/regression/modes.h"

struct clb_glm {
  clb_arena arena;
  clb_likelihood likelihood;
  clb_glm_layout layout;
  clb_glm_laplace laplace;
  clb_reparameterisation reparameterisation;
  clb_glm_workspace workspace;
  clb_resident_effects resident;
  clb_glm *next; /* the same model about its next mode, or NULL */
  clb_target next_target;
};

clb_variables clb_glm_variables(const clb_regression *model) {
  clb_variables out = {model->intercept * model->data.predictors + model->data.auxiliaries, 0};
  for (size_t b = 0; b < model->block_count; b++) {
    const clb_coef_block *block = &model->blocks[b];
    out.unthinned += block->covariance.size * (block->covariance.size + 1) / 2;
    *(block->kind == CLB_GROUP_BLOCK ? &out.thinned : &out.unthinned) += block->count;
  }
  return out;
}

clb_status clb_glm_open(const clb_regression *model, size_t chains, clb_placement placement,
                        clb_glm **out, clb_error *err) {
  clb_glm *glm = *out = clb_allocate(1, sizeof(clb_glm));
  if (glm == NULL) return clb_no_memory(err, "the model");
  glm->likelihood = (clb_likelihood){
      .data = &model->data, .arena = &glm->arena, .placement = placement, .chains = chains};
  CLB_TRY(clb_glm_lay_out(&glm->layout, model, &glm->arena, err));
  CLB_TRY(clb_glm_check_priors(&glm->layout, err));
  CLB_TRY(clb_glm_laplace_create(&glm->laplace, &glm->layout, &glm->likelihood, err));
  if (glm->layout.total_weight == 0) return CLB_OK;
  glm->likelihood.reads_data = true;
  /* Single precision needs an expansion point, so the set-up that finds it runs on the CPU. */
  if (clb_has_single(placement)) placement = (clb_placement){.threads = placement.threads};
  return clb_pass_open(&model->data, chains, placement, &glm->likelihood.pass, err);
}

void clb_glm_close(clb_glm *glm) {
  if (glm == NULL) return;
  clb_glm_close(glm->next);
  clb_effect_space_close(&glm->resident.space);
  if (glm->likelihood.pass != NULL) glm->likelihood.pass->methods->close(glm->likelihood.pass);
  clb_arena_release(&glm->arena);
  clb_free(glm);
}

/* The target about the mode at the expansion point. */
static clb_status make_target(clb_glm *glm, clb_target *target, clb_error *err) {
  double unused = 0;
  CLB_TRY(clb_glm_place_horseshoe(&glm->laplace, &unused, err));
  if (glm->laplace.information_sigma > 0) CLB_TRY(clb_glm_use_statistics(&glm->laplace, err));
  CLB_TRY(clb_reparameterise(&glm->reparameterisation, &glm->laplace, err));
  if (clb_has_single(glm->likelihood.placement) && glm->likelihood.reads_data) {
    CLB_TRY(clb_likelihood_use_single(&glm->likelihood, glm->laplace.point.parameters, err));
  }
  target->variables = clb_glm_variables(glm->layout.model);
  return clb_glm_workspace_create(&glm->workspace, &glm->reparameterisation, target, err);
}

/* Each mode needs its own approximation and reparameterisation. */
static clb_status add_mode(clb_glm *glm, const clb_glm_mode *mode, clb_error *err) {
  const clb_likelihood *likelihood = &glm->likelihood;
  CLB_TRY(
      clb_glm_open(glm->layout.model, likelihood->chains, likelihood->placement, &glm->next, err));
  if (glm->layout.group_level > 0) CLB_TRY(clb_effects_create(&glm->next->laplace, err));
  CLB_TRY(clb_glm_return_to(&glm->next->laplace, mode, err));
  return make_target(glm->next, &glm->next_target, err);
}

clb_status clb_glm_prepare(clb_glm *glm, clb_target *target, double *passes, bool *incomplete,
                           clb_error *err) {
  clb_glm_modes found;
  CLB_TRY(clb_glm_find_first_mode(&glm->laplace, err));
  CLB_TRY(clb_glm_find_modes(&glm->laplace, &found, err));
  CLB_TRY(make_target(glm, target, err));
  *incomplete = found.incomplete;
  *passes = (double)glm->likelihood.passes;
  for (size_t m = 1; m < found.count; m++) {
    CLB_TRY(add_mode(glm, &found.modes[m], err));
    target->next_mode = &glm->next_target;
    target = &glm->next_target;
    glm = glm->next;
    *passes += (double)glm->likelihood.passes;
  }
  if (glm->layout.group_level == 0 || found.count > 1) return CLB_OK;
  return clb_resident_effects_open(&glm->resident, &glm->workspace, target, err);
}

clb_status clb_glm_rounding_error(const clb_glm *glm, double *out, clb_error *err) {
  return clb_likelihood_rounding_error(&glm->likelihood, out, err);
}
