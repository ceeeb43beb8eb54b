// WGSL that reads quantized blocks in place.
#pragma once

#include "base/text.h"

/// Appends the loads of one buffer of `dtype` blocks. The kernel declares `fn NAME_word(index: u32) -> u32`
/// and `fn NAME_words(index: u32) -> vec4<u32>`, which may be asked for one element past the end, and gains
///
///   NAME_load(block, index) -> f32
///   NAME_load4(block, index) -> vec4<f32>
///   NAME_load8(block, index) -> array<vec4<f32>, 2>
///   NAME_load32(block, index) -> array<vec4<f32>, 8>    if `wide`, in place of those
///
/// `block` is the block's address in bytes, a multiple of its size give or take a multiple of 16. `index`
/// counts values within the block and is a multiple of the load's width. The text names library code, so
/// link the kernel afterwards.
void tdi_wgsl_quant_loads(tdi_text *kernel, td_dtype dtype, bool wide, const char *name);
