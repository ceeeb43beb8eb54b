// The gradient of one node, summed from those of the views that read it.
#pragma once

#include "transform/rules.h"

/// Start one as all zeros. It retains its tensors, which have the node's dtype and as many elements, in any
/// shape.
typedef struct {
    td_tensor *whole;   ///< From the views that have every element.
    td_tensor *partial; ///< From the others, which are added in place.
} tdi_gradient;

/// Adds the gradient of the edge's elements, or one of a shape that they broadcast to.
td_status tdi_gradient_add(tdi_gradient *sum, const tdi_edge *edge, td_tensor *gradient, td_error *error);

/// The sum in that shape, or NULL if nothing was added. It leaves `sum` empty.
td_tensor *tdi_gradient_take(tdi_gradient *sum, td_dims shape);
void tdi_gradient_clear(tdi_gradient *sum);

/// Where each of the edge's elements lies in its node, counted in the edge's dtype.
td_tensor *tdi_positions_in_node(td_context *context, const tdi_edge *edge);
