/* Vectors of complex numbers, which are pairs of floats. */
#pragma once

#include "kernel.h"

typedef int32_t IndexVector __attribute__((vector_size(VECTOR_BYTES)));
#if VECTOR_BYTES == 64
#define EACH_PAIR(f) f(0), f(2), f(4), f(6), f(8), f(10), f(12), f(14)
#elif VECTOR_BYTES == 32
#define EACH_PAIR(f) f(0), f(2), f(4), f(6)
#else
#define EACH_PAIR(f) f(0), f(2)
#endif

/* Orders for SHUFFLE: the lanes that pair i is taken from. */
#define SWAPPED(i) i + 1, i
#define REAL(i) i, i
#define IMAGINARY(i) i + 1, i + 1
#define TWICE(i) i / 2, i / 2
#define FIRST(i) 0, 1
#if defined(__clang__)
#define SHUFFLE(vector, order) __builtin_shufflevector(vector, vector, EACH_PAIR(order))
#else
#define SHUFFLE(vector, order) __builtin_shuffle(vector, (IndexVector){EACH_PAIR(order)})
#endif

#define SIGNS(i) -1, 1
static inline FloatVector times_i(FloatVector value) { return SHUFFLE(value, SWAPPED) * (FloatVector){EACH_PAIR(SIGNS)}; }
