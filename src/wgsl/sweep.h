// Writes a body's values for several points at once. The points differ in one group's coordinate, and form
// `steps` runs of `width` neighbours. A value that does not depend on that group is written once.
//
// Group g's coordinate is `cg` in WGSL. With `stepped`, tdi_sweep_step names each run's first instead.
#pragma once

#include "wgsl/writer.h"

typedef struct {
    tdi_writer *writer;
    const tdi_body *body;
    const char *prefix; ///< Keeps the uniforms of different bodies apart.
    int group;          ///< May be TDI_NONE.
    int steps, width;
    bool stepped;
    bool listed;      ///< A port takes or gives an array, with a value for each point.
    const char *once; ///< If not NULL, the condition for the effects of values that are written once.
    struct {
        bool varies, wanted, written;
    } * states; ///< By value.
} tdi_sweep;

/// Completes a sweep whose other fields are set; false when memory runs out.
bool tdi_sweep_begin(tdi_sweep *sweep);

/// Places a run at `coordinate`, a multiple of the width, if `inside`; otherwise it has no effects.
void tdi_sweep_step(tdi_sweep *sweep, int step, const char *coordinate, const char *inside);

/// Writes the wanted values and those that they need, unless they are written already.
void tdi_sweep_write(tdi_sweep *sweep);

const char *tdi_sweep_name(const tdi_sweep *sweep, int value, int point);

/// `statement`, under the condition that the point exists.
void tdi_sweep_effect(const tdi_sweep *sweep, int value, int point, const char *statement);

static inline int tdi_sweep_points(const tdi_sweep *sweep, int value) {
    return sweep->states[value].varies ? sweep->steps * sweep->width : 1;
}

/// Whether the last run ends past the group's extent.
static inline bool tdi_sweep_is_ragged(const tdi_sweep *sweep) {
    return sweep->width > 1 && sweep->writer->kernel->extents[sweep->group] % sweep->width != 0;
}

/// The coordinate of `group` at a point, kept within its extent.
const char *tdi_sweep_coordinate(const tdi_sweep *sweep, int group, int point);

/// WGSL for `op` of `arguments`, which have the dtype `operand`, rounded or wrapped to `result`.
const char *tdi_spell_op(tdi_writer *writer, tdi_op op, td_dtype operand, td_dtype result,
                         const char *arguments);

/// How many copies of a body are worth their time in the compiler: a power of two.
int tdi_copy_limit(const tdi_writer *writer, const tdi_body *body);
