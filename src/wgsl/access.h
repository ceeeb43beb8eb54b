// Loads and stores: where an element lies, and whether its neighbours can move with it as a vector.
#pragma once

#include "wgsl/sweep.h"

void tdi_access_load(const tdi_sweep *sweep, int value);
void tdi_access_store(const tdi_sweep *sweep, int value);

/// WGSL for a value's index at a point: as a u32, and as the value of a TDI_VALUE_POSITION.
const char *tdi_access_position(const tdi_sweep *sweep, int value, int point);
const char *tdi_access_position_value(const tdi_sweep *sweep, int value, int point);

/// WGSL for the 16 bytes that a vector load starts with.
const char *tdi_access_bits(const tdi_sweep *sweep, int value);

bool tdi_access_is_vector(const tdi_kernel *kernel, const tdi_value *access, int group, int width);

/// The load or store of a body that touches the most elements; NULL if it has neither.
const tdi_value *tdi_access_largest(const tdi_body *body);

/// The fastest axis of a group; NULL if the group has no effect.
const tdi_axis *tdi_access_inner_axis(const tdi_value *access, int group);
