/* The resident part of split HMC's moves (sampler/split_hmc.c) and of the sampler's metric
 * (sampler/metric.h). `metric` holds the centre and then the scale. */

kernel void chains_move(uint n, global const clb_move *moves, global double *current_z,
                        global double *current_gradient, global double *trial_z,
                        global const double *trial_gradient, global double *momentum,
                        global double *energy) {
  if (EFFECT >= n) return;
  const ulong at = CHAIN * n + EFFECT;
  const clb_move move = moves[CHAIN];
  if (move.accepted) {
    current_z[at] = trial_z[at];
    current_gradient[at] = trial_gradient[at];
  }
  if (move.kind == CLB_MOVE_STAY) {
    trial_z[at] = current_z[at];
    return;
  }
  double z, kicked;
  if (move.kind == CLB_MOVE_START) {
    const double fresh = clb_normal((clb_seed)move.seed, 0, EFFECT);
    energy[at] = fresh * fresh / 2;
    z = current_z[at];
    kicked = fresh + move.step_size / 2 * (current_gradient[at] + z);
  } else {
    z = trial_z[at];
    kicked = momentum[at] + move.step_size * (trial_gradient[at] + z);
  }
  momentum[at] = kicked * move.cosine - z * move.sine;
  trial_z[at] = z * move.cosine + kicked * move.sine;
}

kernel void chains_forward(uint n, global const double *metric, global const double *directions,
                           uint rank, global const double *along, global const double *trial_z,
                           global double *theta) {
  if (EFFECT >= n) return;
  const ulong at = CHAIN * n + EFFECT;
  const double z = add_columns(trial_z[at], n, directions, rank, along + CHAIN * rank);
  theta[at] = metric[EFFECT] + metric[n + EFFECT] * z;
}

kernel void chains_scale(uint n, global const double *metric, global const double *by_theta,
                         global double *trial_gradient) {
  if (EFFECT < n)
    trial_gradient[CHAIN * n + EFFECT] = metric[n + EFFECT] * by_theta[CHAIN * n + EFFECT];
}

/* Without a momentum, the energy only shows whether the gradient is finite. */
kernel void chains_finish(uint n, global const clb_move *moves, global const double *directions,
                          uint rank, global const double *along, global const double *trial_z,
                          global double *trial_gradient, global const double *momentum,
                          global double *energy) {
  if (EFFECT >= n) return;
  const ulong at = CHAIN * n + EFFECT;
  double p = trial_gradient[at] =
      add_columns(trial_gradient[at], n, directions, rank, along + CHAIN * rank);
  if (moves[CHAIN].kind != CLB_MOVE_STAY) {
    p = momentum[at] + moves[CHAIN].step_size / 2 * (p + trial_z[at]);
  }
  energy[at] = p * p / 2;
}
