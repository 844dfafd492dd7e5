/* Split Hamiltonian Monte Carlo (Casas, Sanz-Serna and Shaw, 2022). The N(0, I) part of the target
 * is an exact rotation, and only the remaining force, gradient + z, is applied in kicks. A quarter
 * turn gives independent draws when that force is zero. */
#include <math.h>

#include "linalg/small.h"
#include "sampler/chain.h"

static const double quarter_turn = 1.5707963267948966;

static void kick_and_rotate(clb_chain *chain, size_t n, double kick) {
  const double cosine = cos(chain->step_size), sine = sin(chain->step_size);
  double *restrict z = chain->trial.z, *restrict p = chain->momentum;
  const double *restrict gradient = chain->trial.gradient;
  for (size_t j = 0; j < n; j++) {
    const double kicked = p[j] + kick * (gradient[j] + z[j]);
    p[j] = kicked * cosine - z[j] * sine;
    z[j] = z[j] * cosine + kicked * sine;
  }
}

void clb_split_begin(clb_chain *chain) {
  /* Jitter breaks resonances between steps. A single step has none, and it only correlates draws.
   */
  const double jitter = chain->adaptation->steps == 1 ? 0.1 : 0.3;
  const double turn = quarter_turn * (1 + jitter * (2 * clb_stream_uniform(&chain->stream) - 1));
  chain->step_size = chain->statistics[CLB_STEP_SIZE] = turn / (double)chain->adaptation->steps;
  kick_and_rotate(chain, chain->adaptation->moving, chain->step_size / 2);
}

bool clb_split_resume(clb_chain *chain) {
  const size_t n = chain->adaptation->moving;
  double *statistics = chain->statistics;
  if (isfinite(chain->trial.lp) && statistics[CLB_STEPS] < (double)chain->adaptation->steps) {
    kick_and_rotate(chain, n, chain->step_size); /* this step's last half and the next's first */
    return false;
  }
  clb_add_scaled(n, chain->step_size / 2, chain->trial.gradient, chain->momentum);
  clb_add_scaled(n, chain->step_size / 2, chain->trial.z, chain->momentum);
  const double energy =
      clb_dot(n, chain->momentum, chain->momentum) / 2 + chain->resident_energy - chain->trial.lp;
  const double error = isfinite(energy) ? energy - chain->start_energy : INFINITY;
  statistics[CLB_ENERGY_ERROR] = error;
  statistics[CLB_DIVERGENT] = error > CLB_DIVERGENCE;
  chain->moved =
      clb_metropolis(&chain->stream, -error, &statistics[CLB_ACCEPT]) && !chain->trial.outside;
  if (chain->moved) {
    clb_swap_points(&chain->current, &chain->trial);
    statistics[CLB_ENERGY] = energy;
  }
  return true;
}
