// The cases of treadle check.
#pragma once

#include "command.h"

/// Where a case is computed: on the adapter, or on the CPU backend for the reference.
typedef struct {
    td_context *context;
    td_dtype stored;   ///< Samples have this dtype's precision on both sides,
    td_dtype computed; ///< and are then cast to this one, which for the reference may be wider.
    unsigned samples;  ///< How many have been drawn, which seeds the next.
} check_side;

typedef enum {
    CHECK_EXACT,      ///< The reference uses the same dtype, and every value is equal.
    CHECK_OF_EACH,    ///< The reference is float64, and `ulps` are those of each value.
    CHECK_OF_LARGEST, ///< As suits sums: `ulps` are those of the largest value.
} check_metric;

typedef struct {
    const char *name;
    td_tensor *(*build)(check_side *side);
    td_dtype dtype;
    check_metric metric;
    double ulps;
} check_case;

extern const check_case check_cases[];
extern const size_t check_case_count;

/// Prints a line for each measurement, and returns the number that could not be taken.
int check_speed(td_context *context);
double check_seconds(void);
