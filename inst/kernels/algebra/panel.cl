/* What the LU and QR panels share. A panel has at most PANEL columns, and its rows are spread over
 * work-groups that must agree once per column. Step j uses what all groups published about column
 * j - 1, then publishes column j. A launch runs the steps from `first` to `last`: just one, unless
 * there is one group or RESIDENT says that the groups run together and can wait for each other.
 * No barrier of a step may stand under a condition, or PoCL miscompiles the loop. */

#define PANEL (2 * SIDE)

/* Step j publishes in slot j % slots. Groups that wait for each other have a slot for every step,
 * filled with `absent`. Each value is then its own signal, which needs no fence. */
typedef struct {
  long first, last, slots, slot_size;
  double absent;
} steps;

INLINE long slot_of(steps s, int step) { return (step & (s.slots - 1)) * s.slot_size; }

INLINE void publish(volatile global double *place, double value, steps s) {
  *place = value == s.absent ? value * (1 - DBL_EPSILON) : value;
}

/* `value` is what was last read from `place`. */
INLINE double await(volatile global const double *place, double value, steps s) {
#ifdef RESIDENT
  for (uint polls = 0; value == s.absent; polls++) {
    if (polls == 1U << 25) asm volatile("trap;"); /* an error is better than a hang */
    value = *place;
  }
#endif
  return value;
}

INLINE double collect(volatile global const double *place, steps s) {
  return await(place, *place, s);
}
