// How the scalar loops are written.
#pragma once

#include "cpu/loops.h"

typedef void tdi_cpu_loop(void *restrict result, const void *restrict a, const void *restrict b, int count);

/// Room for a piece of any dtype, where an op or a cast takes several steps.
enum { TDI_CPU_PIECE = 128 };
typedef struct {
    _Alignas(16) unsigned char bytes[TDI_CPU_PIECE * sizeof(tdi_c128)];
} tdi_cpu_piece;

/// Defines a tdi_cpu_loop whose `expression` uses the elements `x` and `y`. A whole number of vectors lets
/// the compiler vectorise it at -O2, and with no tail.
#define TDI_LOOP(name, Result, Operand, expression)                                                          \
    TDI_LOOP_TO((count + TDI_CPU_LANES - 1) & -TDI_CPU_LANES, name, Result, Operand, expression)

/// The same for an expression too costly to spend on the padding.
#define TDI_SLOW_LOOP(name, Result, Operand, expression) TDI_LOOP_TO(count, name, Result, Operand, expression)

#define TDI_LOOP_TO(limit, name, Result, Operand, expression)                                                \
    static void name(void *restrict result, const void *restrict a, const void *restrict b, int count) {     \
        typedef Result TDI_ANY_TYPE result_type;                                                             \
        typedef Operand TDI_ANY_TYPE operand_type;                                                           \
        for (int i = 0, end = (limit); i < end; i++) {                                                       \
            Operand x = ((const operand_type *)a)[i], y = ((const operand_type *)b)[i];                      \
            (void)x, (void)y;                                                                                \
            ((result_type *)result)[i] = (expression);                                                       \
        }                                                                                                    \
    }

/// The ops on f64 and complex128 that cpu/loops.c has no loop for.
void tdi_cpu_real_function(tdi_op op, void *result, const void *a, const void *b, int count);
void tdi_cpu_complex_function(tdi_op op, void *result, const void *a, const void *b, int count);
