/* What the LU and QR panels share. A panel has at most PANEL columns, and its rows are spread over
 * work-groups that must agree once per column. Step j uses what all groups published about column
 * j - 1, then publishes column j. A launch runs the steps from `first` to `last`: just one, unless
 * there is one group or RESIDENT says that the groups run together and can wait for each other.
 * No barrier of a step may stand under a condition, or PoCL miscompiles the loop. */

#define PANEL (2 * SIDE)

/* Step j publishes in slot j % slots. Groups that wait for each other have a slot for every step,
 * filled with ABSENT. Each value is then its own signal, which needs no fence. */
typedef struct {
  long first, last, slots, slot_size;
} steps;

#define ABSENT (-0x1.5a5a5ap127) /* as in src/linalg/opencl/panel.c */

INLINE long slot_of(steps s, int step) { return (step & (s.slots - 1)) * s.slot_size; }

INLINE void publish(volatile global real *place, real value) {
  *place = value == ABSENT ? value * (1 - CLB_REAL_EPSILON) : value;
}

/* `value` is what was last read from `place`. */
INLINE real await(volatile global const real *place, real value) {
#ifdef RESIDENT
  for (uint polls = 0; value == ABSENT; polls++) {
    if (polls == 1U << 25) asm volatile("trap;"); /* an error is better than a hang */
    value = *place;
  }
#endif
  return value;
}

INLINE real collect(volatile global const real *place) { return await(place, *place); }
