// A recording's parts, for recording.c, which makes and runs one, and encoder.c, which encodes it.
#pragma once

#include "base/arena.h"
#include "gpu/state.h"

/// A command that uses a texture of the application's. It retains both textures.
typedef struct {
    td_texture_copy copy; ///< With the texture that is in use now.
    void *recorded;
    tdi_binding rows;
    size_t command;
} tdi_texture_step;

struct tdi_recording {
    tdi_arena arena;
    size_t count, dispatches, texture_count;
    td_command *commands;
    tdi_pipeline **pipelines;
    uint64_t *loads, all_load;
    tdi_texture_step *textures;
    void *prepared; ///< Its next run, already encoded.
    bool was_awaited;
    tdi_block *uniforms;
    tdi_map used, written; ///< Buffers, each its own key.
};

static inline bool tdi_recording_uses(tdi_recording *recording, const tdi_block *block) {
    return tdi_map_find(&recording->used, &block, sizeof(tdi_block *)) != NULL;
}

/// Refuses a run that the device is known not to take.
td_status tdi_recording_check(const tdi_gpu *gpu, const tdi_recording *recording, td_error *error);

/// Calls `settle`, which removes them from the list, for the targets of the held writes that it uses.
void tdi_recording_settle_writes(tdi_gpu *gpu, tdi_recording *recording,
                                 void (*settle)(tdi_gpu *, tdi_block *));
