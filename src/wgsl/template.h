// What a template's `configure` writes its shader with. Calls may come in any order, except that a name
// must be defined before the text that uses it is added. A failure to allocate is reported afterwards.
//
// The template supplies `@compute fn main`. For each port NAME, with one u32 for each coordinate, it gets
//
//   load_NAME(coordinates...) -> Value_d    of an input or a scratch output
//   store_NAME(coordinates..., value)       of an output; a narrow dtype's value must be rounded already
//
// where every coordinate must be below its extent. It may call the library (wgsl/library.h).
//
// Added text may hold `$name`, where the name is letters only, and these lines, which nest:
//
//   #unroll i COUNT    repeats up to its #end, with $i = 0, 1, ...; a driver may leave a loop rolled
//   #if FLAG           keeps up to its #else or #end, if FLAG is not 0; `#if !FLAG` if it is
//
// COUNT and FLAG are numbers or the names of constants.
#pragma once

#include "plan/kernel.h"
#include "wgsl/target.h"

typedef struct tdi_setup {
    const tdi_kernel *kernel;
    const int64_t *extents; ///< Of this launch, by group.
    const void *settings;
    const tdi_target *target;
    const td_device_info *device; ///< The target's,
    const tdi_tuning *tuning;     ///< as is this.
    struct tdi_writer *writer;
} tdi_setup;

/// Names the kernel otherwise than its template. `name` must last as long as `setup->settings`.
void tdi_setup_name(tdi_setup *setup, const char *name);

/// Adds an embedded file, named as "kernels/sort/sort.wgsl".
void tdi_setup_include(tdi_setup *setup, const char *path);
void tdi_setup_text(tdi_setup *setup, const char *wgsl);

/// Adds a caller's own WGSL as it is, so that a compile error can name its line.
void tdi_setup_user_text(tdi_setup *setup, const char *wgsl);

/// Makes `$name` stand for `text`. The functions here copy their strings, and a later meaning wins.
void tdi_setup_define(tdi_setup *setup, const char *name, const char *text);

/// Makes `$name` the suffix of a dtype's type and functions, as in `Value_$T` and `add_$T`.
void tdi_setup_dtype(tdi_setup *setup, const char *name, td_dtype dtype);

/// Declares `const NAME = value`, a u32. Each new value compiles a new kernel.
void tdi_setup_constant(tdi_setup *setup, const char *name, int64_t value);

/// Declares `parameters.name`, a u32, whose value is no part of the kernel.
void tdi_setup_uniform(tdi_setup *setup, const char *name, int64_t value);

typedef struct {
    const char *name;
    int64_t value;
} tdi_named;

/// Those two for each of a list.
void tdi_setup_constants(tdi_setup *setup, const tdi_named *numbers, size_t count);
void tdi_setup_uniforms(tdi_setup *setup, const tdi_named *numbers, size_t count);

/// Declares `fn name() -> Value_d`, which gives `value`; it may be an infinity or a NaN.
void tdi_setup_scalar(tdi_setup *setup, const char *name, td_dtype dtype, tdi_scalar value);

/// Puts static text before all declarations.
void tdi_setup_directives(tdi_setup *setup, const char *wgsl);

/// Enables subgroup operations if the device has them, and declares the constant SUBGROUPS as 1 or 0.
bool tdi_setup_subgroups(tdi_setup *setup);

/// Declares `fn name(value, local_invocation_index, subgroup_size)`, which all of a workgroup of
/// `invocations` must call. It gives each the reduction over its set of `lanes` invocations, which lie
/// `spacing` apart: 1, or invocations / lanes. All are powers of two. It shuffles if subgroups were enabled
/// before. With `$subgroupInput` as the last parameter of `main`, `subgroup_size` is there either way.
void tdi_setup_reduction(tdi_setup *setup, const char *name, tdi_op op, td_dtype dtype, int invocations,
                         int lanes, int spacing);

/// The greatest power of two up to `wanted` that the device allows.
int64_t tdi_workgroup_size(const tdi_setup *setup, int64_t wanted);

/// The workgroups on each axis, within the device's limit.
void tdi_setup_grid(tdi_setup *setup, int64_t x, int64_t y, int64_t z);

/// Any number of workgroups, numbered by `workgroup_number(workgroup_id) -> u32`. A few more may run, so
/// `main` starts with `if (number >= parameters.workgroups) { return; }`, which barriers may follow.
void tdi_setup_workgroups(tdi_setup *setup, int64_t count);

// Ports count from the first input through the outputs, and coordinates as the port lists them.

td_dtype tdi_port_dtype(const tdi_setup *setup, int port);

/// Of the most memory that lies behind a port, before any fused cast; it may be quantized.
td_dtype tdi_port_stored_dtype(const tdi_setup *setup, int port);

/// How many elements apart in that memory neighbours along a coordinate are; 0 if they are one element.
int64_t tdi_port_stride(const tdi_setup *setup, int port, int coordinate);

/// Declares, with N = `width`, a power of two up to 32,
///
///   loadN_NAME(coordinates...) -> array<Value_d, N>    of an input or a scratch output
///   storeN_NAME(coordinates..., values)                of an output
///
/// for neighbours along one coordinate, which must be a multiple of N. Past the extent, a load gives any
/// value and a store does nothing. They work with any strides. A port may have several widths, each along
/// one coordinate. An output's stores are vectors only if the text names no narrower store of it.
/// Spell the array's type just so, never as `array(...)`: to naga, an array of an alias is another type.
void tdi_port_widen(tdi_setup *setup, int port, int coordinate, int width);

/// Whether those would move that memory in whole, aligned vectors.
bool tdi_port_is_vector(const tdi_setup *setup, int port, int coordinate, int width);

/// If an input is stored as the 16-bit `dtype`, at most widened, in vectors of eight along the coordinate:
/// declares `bits8_NAME(coordinates...) -> vec4<u32>`, which gives them undecoded, and returns true.
bool tdi_port_bits(tdi_setup *setup, int port, int coordinate, td_dtype dtype);

/// For a scratch output of a 32-bit dtype, declares `atomicOP_NAME(coordinates..., bits: u32) -> u32`, where
/// `op` is "Add", "Max", "Exchange" or the like.
void tdi_port_atomic(tdi_setup *setup, int port, const char *op);
