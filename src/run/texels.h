// Moving texels between a texture and a storage that holds them in padded rows: at once, or in each run of a
// program, where all reads come before the kernels and all writes after them.
#pragma once

#include "run/context.h"

typedef struct {
    td_texture_copy region; ///< Of whole layers.
    bool is_sampled;        ///< A kernel reads the depth, as float32.
    tdi_storage *storage;
    /// While the step is being recorded: the node of a read, or the variable of a write.
    tdi_node *node;
    tdi_variable *variable;
} tdi_texel_transfer;

/// Evaluates `padded`, and submits the transfer to or from it.
td_status tdi_texels_move(td_tensor *padded, const td_texture_copy *region, bool is_sampled, td_error *error);

/// Adds the transfer to the program that is being recorded, and returns its rows: for a read, their value in
/// each run, and for a write, a variable to assign them to.
td_tensor *tdi_texels_record(td_context *context, td_dtype dtype, td_dims padded,
                             const td_texture_copy *region, bool is_sampled);

/// The transfers that the step has added so far, in order; NULL past the last.
const tdi_texel_transfer *tdi_texels_recorded(const td_context *context, size_t index);

/// Makes the program's recording, of its launch and its transfers.
td_status tdi_texels_bind(struct td_program *program, td_error *error);

/// At the end of the step: from now on, `failure` is what a tensor that depends on one of its reads gives.
void tdi_texels_end_step(struct td_program *program, tdi_failure *failure);
void tdi_texels_release(struct td_program *program);
