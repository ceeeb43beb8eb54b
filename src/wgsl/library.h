// The WGSL files that the build embeds, and a linker that adds to a kernel the library code that it uses.
//
// The library is every file in wgsl/math. A value of dtype `d` has the WGSL type `Value_d`, an alias that all
// dtypes with one compute dtype share: bool, i32, u32, f32, vec2<u32> for the 64-bit integers, vec2<f32> for
// c64, and types of the library's choosing for f64 and c128. Below, `d` is the brief name of any dtype, and
// `c` that of a compute dtype.
//
//   decode_d(bits)            the value of an element's bytes, which come as a zero-extended u32, vec2 or
//   vec4 encode_d(value)           the reverse narrow_d(value)           rounds or wraps a computed value;
//   only where d is not a compute dtype NAME_c(operands...)       each op of graph/scalar_ops.def
//   cast_c_c(value)           from one compute dtype to another
//   where_c(condition, a, b)  a if the condition holds, else b
//   multiply_add_c(a, b, sum) for sums of products, where a fused rounding is welcome
//
// Where narrowing the result of NAME_c or cast_c_c would be wrong, there is also a NAME_d or a cast_c_d.
//
// Library code may call `run_time_zero()`, which gives a u32 of 0, to hide a value from the optimiser.
#pragma once

#include "base/text.h"
#include "treadle/context.h"

typedef struct {
    const char *path; ///< Below src/wgsl, as "kernels/matmul/common.wgsl".
    const char *text;
} tdi_wgsl_file;

/// Generated at build time; ends with a NULL path.
extern const tdi_wgsl_file tdi_wgsl_files[];

/// The text of an embedded file; NULL if there is none.
const char *tdi_wgsl_source(const char *path);

/// The line that follows a caller's own text in a kernel.
#define TDI_USER_TEXT_ENDS "// Generated again:\n"

typedef struct tdi_library tdi_library;

typedef struct {
    bool native_f64, fast_math;
    /// Asked when a kernel first uses a function that has a version for either answer.
    bool (*passes)(const void *user, td_probe probe);
    const void *user;
    bool native_f16;
} tdi_library_options;

/// Indexes the library's declarations. NULL when memory runs out.
tdi_library *tdi_library_create(const td_allocator *allocator, const tdi_library_options *options);
void tdi_library_destroy(tdi_library *library);
bool tdi_library_has(tdi_library *library, const char *name);

/// Appends to `kernel`, once each, the declarations that it names, directly or through others, and
/// does not declare itself. Then spells out the aliases, but for those in a caller's own text: naga's HLSL
/// defines a function twice if a shader has both `Alias()` and `i32()`.
void tdi_library_link(tdi_library *library, tdi_text *kernel);
