// Hand-written kernels. One reads and writes tensors only through ports, whose generated code carries
// the strides, the dtypes and whatever elementwise work is fused before and after it.
//
// A kernel's index space is a few numbered groups, such as a matmul's batch, row, column and depth. A
// port takes one coordinate for each group that it lists, and a coordinate counts in row-major order
// over a run of its tensor's axes.
#pragma once

#include "treadle/base.h"

enum { TDI_MAX_PORTS = 20, TDI_MAX_GROUPS = 20, TDI_MAX_COORDINATES = 6 };

typedef struct {
    uint8_t coordinate_count;
    uint8_t groups[TDI_MAX_COORDINATES];
    uint8_t axes[TDI_MAX_COORDINATES]; ///< How many axes each coordinate covers, which may be none.
    /// An output that the kernel loads too, or stores more than once or only in part. Nothing fuses into it.
    bool scratch;
    uint16_t reuse; ///< About how often the kernel loads each element of an input; 0 counts as 1.
} tdi_port;

struct tdi_setup;    // wgsl/template.h
struct tdi_cpu_call; // cpu/cpu.h

typedef struct {
    const char *name;
    /// Of the inputs, then the outputs; NULL for input0, input1, ..., output0, ...
    const char *const *port_names;
    /// Bit g: the kernel treats the coordinates of group g alike and apart, and every output has the
    /// group, so a job too large for one launch may be cut along it.
    uint32_t separable;
    td_status (*configure)(struct tdi_setup *setup, td_error *error);
    /// The same on the host; NULL if the op takes another route there.
    td_status (*run)(struct tdi_cpu_call *call, td_error *error);
    bool clears_scratch; ///< Its scratch outputs start as zeros. Not with `run` or `separable`.
} tdi_template;

/// One use of a template. Several outputs lie in one storage, each from a multiple of 256 bytes.
typedef struct {
    const tdi_template *template;
    int64_t extents[TDI_MAX_GROUPS];
    double work; ///< Operations in a launch, if they are many more than the elements.
    /// How many more times it is launched after the first, each time configured anew. Those launches have
    /// only the outputs, which must be scratch.
    int64_t later_launches;
    uint32_t input_count, output_count;
    tdi_port ports[TDI_MAX_PORTS];
    struct {
        td_dtype dtype;
        int64_t byte_offset;
    } outputs[8];
} tdi_signature;
