// Where a kernel finds an element, given its coordinates.
#pragma once

#include "graph/template.h"
#include "graph/view.h"

enum { TDI_MAX_AXES = 28 };

typedef struct {
    int64_t size, stride;
    int32_t group;
} tdi_axis;

/// A group's coordinate is spelled in the mixed radix of that group's axes, the last one fastest; the
/// position is `offset` plus each digit times its stride. The form is unique: axes are sorted by group,
/// none has size 1, no two neighbours could merge, and a group that has no effect has no axis. The sizes
/// of any other group multiply to its extent.
typedef struct {
    int64_t offset;
    int32_t count;
    tdi_axis axes[TDI_MAX_AXES];
} tdi_index;

/// Brings axes of any order of groups into the unique form.
void tdi_index_simplify(tdi_index *index);

/// The view's positions in row-major order, by the coordinate of group 0.
void tdi_index_of_view(tdi_index *index, const tdi_view *view);
bool tdi_index_equal(const tdi_index *a, const tdi_index *b);

/// Bit g: group g has an effect.
uint32_t tdi_index_groups(const tdi_index *index);
void tdi_index_reach(const tdi_index *index, int64_t *least, int64_t *greatest);

/// `index` with the coordinate of `group` given by `coordinate`, whose groups must not be among its
/// others. False if no index says that. `result` may be neither argument.
bool tdi_index_substitute(const tdi_index *index, int group, const tdi_index *coordinate, tdi_index *result);
