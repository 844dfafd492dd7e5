/* The PTX instructions that OpenCL C has no words for. CAPABILITY is 80 or more. */

/* sum += a b for a warp's 16 x 4 and 4 x 8 fragments. With g = lane / 4 and t = lane % 4, a lane
 * holds a(g, t) and a(g + 8, t); b(t, g); and sum(g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t +
 * 1). */
INLINE void warp_multiply(double *sum, double upper, double lower, double b) {
#if CAPABILITY >= 90
  asm volatile(
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3},{%4,%5},{%6},{%0,%1,%2,%3};"
      : "+d"(sum[0]), "+d"(sum[1]), "+d"(sum[2]), "+d"(sum[3])
      : "d"(upper), "d"(lower), "d"(b));
#else
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%2},{%3},{%0,%1};"
               : "+d"(sum[0]), "+d"(sum[1])
               : "d"(upper), "d"(b));
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%2},{%3},{%0,%1};"
               : "+d"(sum[2]), "+d"(sum[3])
               : "d"(lower), "d"(b));
#endif
}

/* Starts a copy of two doubles; both addresses are multiples of 16. */
INLINE void copy_pair(local double *to, global const double *from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((uint)(size_t)to), "l"((ulong)from)
               : "memory");
}

/* Starts a copy of one double, or of a zero, in which case `from` is not read. */
INLINE void copy_or_zero(local double *to, global const double *from, bool inside) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"((uint)(size_t)to),
               "l"((ulong)from), "r"(inside ? 8 : 0)
               : "memory");
}

#define END_COPIES() asm volatile("cp.async.commit_group;" ::: "memory")
/* Waits until at most `pending` of the work-item's ended sets of copies are unfinished. */
#define AWAIT_COPIES(pending) asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")
