/* What Cython cannot spell: a vector type, run-time choice of instructions, and prefetching. */
#pragma once
#include <stdint.h>

/* A function that returns `vectorized` is compiled once per instruction set, with all that it calls
   inlined, and the loader picks the best copy. Elsewhere than on x86-64 glibc there is one copy. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define vectorized __attribute__((flatten, target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"))) void
#elif defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define vectorized __attribute__((flatten, target_clones("avx512f", "avx2", "default"))) void
#else
#define vectorized void
#endif

#define LANES 16
#ifdef __x86_64__
#define lanes_per_register() (__builtin_cpu_supports("avx512f") ? 16 : __builtin_cpu_supports("avx2") ? 8 : 4)
/* Takes the line from other cores at once. GCC emits this instruction for no x86-64-v* level. */
#define prefetch_to_write(address) __asm__ volatile("prefetchw (%0)" : : "r"(address))
#else
#define lanes_per_register() 4
#define prefetch_to_write(address) __builtin_prefetch(address, 1)
#endif
#define PRIMITIVE static inline __attribute__((always_inline))
/* Without the empty asm, GCC drops calls to a function that only prefetches. */
#define prefetch(address) ({ __builtin_prefetch(address); __asm__ volatile(""); })

typedef float lanes __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef float half_lanes __attribute__((vector_size(2 * LANES), aligned(4), may_alias));
typedef float quarter_lanes __attribute__((vector_size(LANES), aligned(4), may_alias));
typedef int32_t int_lanes __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

/* Not `load` and `store`, which C++ headers use. */
#define load_lanes(address) (*(const lanes *)(address))
#define store_lanes(address, value) (*(lanes *)(address) = (value))
#define splat(value) ((float)(value) - (lanes){0})
/* `value` in the lanes where `test` is above zero, and zero in the others. */
#define where_positive(test, value) \
    ((lanes)((int_lanes)(value) & (-(int_lanes)(test) & ~(int_lanes)(test)) >> 31))

#define total(value) ({ \
    union { lanes whole; half_lanes part[2]; } wide = {value}; \
    union { half_lanes whole; quarter_lanes part[2]; } half = {wide.part[0] + wide.part[1]}; \
    quarter_lanes quarter = half.part[0] + half.part[1]; \
    (quarter[0] + quarter[2]) + (quarter[1] + quarter[3]); })

typedef union { float number; int32_t bits; } float_or_bits;
PRIMITIVE int32_t float_bits(float value) { float_or_bits both = {.number = value}; return both.bits; }
PRIMITIVE float bits_float(int32_t bits) { float_or_bits both = {.bits = bits}; return both.number; }
