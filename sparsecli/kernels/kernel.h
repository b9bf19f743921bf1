/* What every kernel is given, and the vector types. Kernels never touch Python, and start no threads. */
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef ptrdiff_t Size;

enum { MAX_ARGUMENTS = 16 };

/* One call's arguments by position, after module.c has checked them against the kernel's signature. */
typedef struct {
    void *array[MAX_ARGUMENTS];
    double number[MAX_ARGUMENTS];
    Size length[128]; /* Of each axis, by its letter in the signature. */
    void *allocations;
    jmp_buf out_of_memory;
} Call;

/* A signature lists the arguments: "number", or an array's type and axes, as in "out double[v,n]". Arrays
   are C-contiguous, and axes of one name have one length. A digit is a fixed length. */
typedef struct Kernel {
    const char *name;
    double (*run)(Call *);
    const char *signature;
    struct Kernel *next;
} Kernel;

/* Every kernel joins this list as the library loads, and becomes a function of the module. */
extern Kernel *kernels;

#define KERNEL(name, signature)                                    \
    static double run_##name(Call *);                              \
    __attribute__((constructor)) static void list_##name(void) {   \
        static Kernel kernel = {#name, run_##name, signature};     \
        kernel.next = kernels, kernels = &kernel;                  \
    }                                                              \
    static double run_##name(Call *call)

/* Zeroed memory that starts on a cache line, and lasts until the kernel returns. */
void *scratch(Call *call, Size bytes);
#define SCRATCH(type, count) ((type *)scratch(call, (Size)sizeof(type) * (count)))

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

/* One register's worth, which may lie at any address. */
typedef double DoubleVector __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));
typedef float FloatVector __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));
enum { DOUBLE_LANES = VECTOR_BYTES / sizeof(double), FLOAT_LANES = VECTOR_BYTES / sizeof(float) };

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

static inline double dot(const double *left, const double *right, Size size) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Size i = 0; i < size; i++) sum += left[i] * right[i];
    return sum;
}

static inline void add_multiple(double *restrict target, double factor, const double *restrict source, Size size) {
    for (Size i = 0; i < size; i++) target[i] += factor * source[i];
}
