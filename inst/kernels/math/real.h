/* The type `real` of a program that exists in both precisions. It is the first of the program's
 * files, and clb_precision_options() gives the build options that choose. */
#ifndef CLB_KERNELS_MATH_REAL_H
#define CLB_KERNELS_MATH_REAL_H

#ifdef CLB_SINGLE

typedef float real;
typedef float2 real2;
typedef float4 real4;
typedef float8 real8;
typedef float16 real16;
#define CLB_REAL_EPSILON FLT_EPSILON
#define CLB_REAL_MIN FLT_MIN
#define CLB_REAL_MAX FLT_MAX

/* What a device without double precision would refuse must not build on any other either. */
#define double no_double_in_single_precision
#define double2 no_double_in_single_precision
#define double4 no_double_in_single_precision
#define double8 no_double_in_single_precision
#define double16 no_double_in_single_precision

#else

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
typedef double2 real2;
typedef double4 real4;
typedef double8 real8;
typedef double16 real16;
#define CLB_REAL_EPSILON DBL_EPSILON
#define CLB_REAL_MIN DBL_MIN
#define CLB_REAL_MAX DBL_MAX

#endif

/* M_LN2 and its kind exist only where double precision does. */
#define CLB_LOG_TWO 0.69314718055994530942

#endif
