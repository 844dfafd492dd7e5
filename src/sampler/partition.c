#include "sampler/partition.h"

#include <math.h>

size_t clb_partition_cell(const clb_partition *partition, const double *variables) {
  size_t cell = partition->count;
  for (size_t m = 0; m < partition->count; m++) {
    if (!partition->live[m]) continue;
    const clb_border *border = cell < m ? &partition->borders[m][cell] : NULL;
    if (border == NULL || border->sign * variables[border->variable] > border->threshold) cell = m;
  }
  return cell;
}

size_t clb_partition_cells(const clb_partition *partition) {
  size_t cells = 0;
  for (size_t m = 0; m < partition->count; m++) cells += partition->live[m];
  return cells;
}

typedef struct {
  double mean, sd;
} cell_moments;

/* Values that are not finite are left out. */
static cell_moments moments_of(size_t draws, const double *values, size_t step, bool logged) {
  double count = 0, mean = 0, squares = 0;
  for (size_t i = 0; i < draws; i++) {
    const double x = logged ? log(values[i * step]) : values[i * step], gap = x - mean;
    if (!isfinite(x)) continue;
    mean += gap / ++count;
    squares += gap * (x - mean);
  }
  return (cell_moments){mean, count > 1 ? sqrt(squares / (count - 1)) : (double)NAN};
}

double clb_border_place(size_t variables, size_t draws, const double *earlier, const double *later,
                        clb_border *border) {
  double widest = 0;
  for (size_t j = 0; j < variables; j++) {
    bool logged = true;
    for (size_t at = j; at < draws * variables; at += variables) {
      logged &= !(earlier[at] <= 0 || later[at] <= 0);
    }
    const cell_moments a = moments_of(draws, earlier + j, variables, logged);
    const cell_moments b = moments_of(draws, later + j, variables, logged);
    const double distance = fabs(b.mean - a.mean) / (a.sd + b.sd);
    if (!(distance > widest) || !isfinite(distance)) continue;
    widest = distance;
    /* A narrow mode may have heavy tails, so the border keeps well away from both. */
    const double place = a.mean + (b.mean - a.mean) * fmax(0.25, fmin(a.sd / (a.sd + b.sd), 0.75));
    const double sign = b.mean > a.mean ? 1 : -1;
    *border = (clb_border){j, sign, sign * (logged ? exp(place) : place)};
  }
  return widest;
}
