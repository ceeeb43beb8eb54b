// The tile loop (kernels/matmul/tiled.wgsl), which matmul and convolution share.
#pragma once

#include "kernels/matmul/matmul.h"

/// A dtype that costs this much is bound by its arithmetic, whatever the tiling.
enum { TDI_EMULATED_COST = 16 };

/// The operands, which are the first two ports of a matmul.
typedef enum { TDI_SIDE_A, TDI_SIDE_B } tdi_side;

/// Where a side's port has the depth among its coordinates, and where its rows or columns.
static inline int tdi_depth_coordinate(tdi_side side) { return side == TDI_SIDE_A ? 2 : 1; }
static inline int tdi_outer_coordinate(tdi_side side) { return side == TDI_SIDE_A ? 1 : 2; }

/// Whether the side's memory is better read along the depth than across it.
bool tdi_lies_along_depth(const tdi_setup *setup, tdi_side side);

/// If a product is small enough for one workgroup a processor, the splits that come nearest to that; else 0.
int64_t tdi_splits_for_one_wave(const tdi_tuning *tuning, const int64_t *extents);

/// The splits of the depth, for a product on the tile loop.
int64_t tdi_tile_splits(const tdi_target *target, const int64_t *extents);

/// Adds kernels/matmul/common.wgsl, for a product of `extents` whose depth is cut into `splits`.
void tdi_setup_product(tdi_setup *setup, const int64_t *extents, td_dtype dtype, int64_t splits);

/// Adds the tile loop after that, and sets the grid. The caller adds each side with tdi_setup_side, and
/// `put`.
void tdi_setup_tiles(tdi_setup *setup, const int64_t *extents, td_dtype dtype, int64_t splits);

/// Adds a side's tile. The file `fetch` gives its `locate` and `fetch`; if it is NULL, they read its port.
void tdi_setup_side(tdi_setup *setup, tdi_side side, const char *fetch);
