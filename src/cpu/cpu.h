// Runs the kernel IR on the host, a block of elements at a time.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "cpu/loops.h"
#include "plan/kernel.h"

/// `operands[i]` is the first byte of `kernel->operands[i]`; `constants` is indexed by tdi_value.constant.
td_status tdi_cpu_run(const tdi_kernel *kernel, void *const *operands, const tdi_scalar *constants,
                      const td_allocator *allocator, td_error *error);

/// What a template's `run` gets. This launch's extents and the op's settings are in `kernel`.
typedef struct tdi_cpu_call {
    const tdi_kernel *kernel;
    /// Scratch memory, freed after `run`. Take it with tdi_cpu_buffer or TDI_NEW, then check `arena->failed`.
    tdi_arena *arena;
    struct tdi_cpu_body *ports;
} tdi_cpu_call;

/// Ports are numbered inputs first, then outputs. Their values have this dtype, in its own byte layout.
td_dtype tdi_cpu_port_dtype(const tdi_cpu_call *call, int port);

/// Both move `count` elements, of any number, without touching the memory after `values`. `at` has the
/// port's coordinates of the first, in the port's order, and number `along` of them grows by one with each
/// element. A scratch output can be loaded too.
void tdi_cpu_load(tdi_cpu_call *call, int port, const int64_t *at, int along, int64_t count, void *values);
void tdi_cpu_store(tdi_cpu_call *call, int port, const int64_t *at, int along, int64_t count,
                   const void *values);

/// Loads a matrix into rows that start `pitch` elements apart, walking memory in whichever direction is
/// faster. The port's coordinate number `down` grows with the rows, and number `across` with the columns.
void tdi_cpu_load_tile(tdi_cpu_call *call, int port, const int64_t *at, int down, int64_t rows, int across,
                       int64_t columns, void *values, int64_t pitch);
