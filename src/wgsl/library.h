// The WGSL files that the build embeds, and a linker that adds to a kernel the library code that it uses.
//
// The library is every file in wgsl/math. A value of dtype `d` has the WGSL type `Value_d`, an alias
// that all dtypes with one compute dtype share: bool, i32, u32, f32, vec2<u32> for the 64-bit integers,
// vec2<f32> for c64, and types of the library's choosing for f64 and c128. With `d` a dtype's brief
// name and `c` that of a compute dtype, it has:
//
//   decode_d(bits), encode_d(value)   between a value and its bytes, as a zero-extended u32, vec2 or vec4
//   narrow_d(value)                   rounds or wraps a computed value, if d is not a compute dtype
//   name_c(...)                       each op of graph/scalar_ops.def; name_d too, if narrowing is not enough
//   cast_c_c(value)                   each pair that differs; cast_c_d too, if narrowing is not enough
//   where_c(condition, a, b)          a or b
//   multiply_add_c(a, b, sum)         for sums of products, where a fused rounding is welcome
//
// Library code may read `parameters.zero`, a u32 that is 0 at run time, to hide a value from the optimiser.
#pragma once

#include "base/text.h"

typedef struct {
    const char *path; ///< Below src/wgsl, as "kernels/matmul/common.wgsl".
    const char *text;
} tdi_wgsl_file;

/// Generated at build time; ends with a NULL path.
extern const tdi_wgsl_file tdi_wgsl_files[];

/// The text of an embedded file; NULL if there is none.
const char *tdi_wgsl_source(const char *path);

typedef struct tdi_library tdi_library;

typedef enum {
    TDI_F64_EMULATED,
    TDI_F64_NATIVE,
    /// Native, but subnormals may flush, as on lavapipe. The basic ops then stay emulated, and exact.
    TDI_F64_FLUSHING,
} tdi_f64_support;

/// Indexes the library's declarations. NULL when memory runs out.
tdi_library *tdi_library_create(const td_allocator *allocator, tdi_f64_support f64, bool fast_math);
void tdi_library_destroy(tdi_library *library);
bool tdi_library_has(tdi_library *library, const char *name);

/// Appends to `kernel`, once each, the declarations that it names, directly or through others, and
/// does not declare itself.
void tdi_library_link(tdi_library *library, tdi_text *kernel);
