// Kernel IR to WGSL.
#pragma once

#include "base/arena.h"
#include "plan/kernel.h"
#include "wgsl/target.h"

/// Before each launch, the first `count` words of a constant go to the uniforms from word `at`.
typedef struct {
    int32_t constant;
    uint32_t at, count;
} tdi_patch;

typedef struct {
    const char *name;
    uint32_t *uniforms;
    uint32_t uniform_bytes;
    tdi_patch *patches;
    uint32_t patch_count;
    uint32_t grid[3];
    bool is_trusted; ///< None of it is a caller's own WGSL.
} tdi_shader;

/// Writes the kernel to `text` without the library code that it calls. That text is the pipeline's key, so
/// sizes, strides, offsets and constants belong in the uniforms. The shader's arrays come from `arena`.
td_status tdi_wgsl_generate(const tdi_kernel *kernel, const tdi_target *target, tdi_arena *arena,
                            tdi_text *text, tdi_shader *shader, td_error *error);

/// The line of a caller's own WGSL that `line` of a generated text is, both from 1; 0 if it is none.
uint32_t tdi_wgsl_user_line(const char *text, uint32_t line);
