/* What the LU and QR panels share. A panel has at most PANEL columns, and its rows are spread over
 * work-groups that must agree once per column. Step j uses what all groups published about column
 * j - 1, then publishes column j. A launch runs the steps from `first` to `last`: just one, unless
 * there is one group or RESIDENT says that the groups run together and can wait for each other. */

#define PANEL (2 * SIDE)

typedef struct {
  long first, last;
  long arrivals; /* the counter's value at the launch */
} steps;

/* Ends a step. No barrier of a step may stand under a condition, or PoCL miscompiles the loop. */
INLINE void await_groups(volatile global uint *counter, steps s, int step) {
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#ifdef RESIDENT
  if (get_local_id(0) == 0 && get_num_groups(0) > 1 && step < s.last) {
    const uint arrivals = s.arrivals + (step - s.first + 1) * get_num_groups(0);
    asm volatile("membar.gl;" ::: "memory");
    atomic_inc(counter);
    for (uint polls = 0; *counter < arrivals; polls++) {
      if (polls == 1U << 25) asm volatile("trap;"); /* an error is better than a hang */
    }
    asm volatile("membar.gl;" ::: "memory");
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#endif
}
