// A caller's index tensors as picks, for reading and for scattering alike.
#pragma once

#include "ops/pick.h"

/// Both check their arguments, which must be sound tensors of one context, and leave tensors in the innermost
/// scope. An index out of range becomes a fault and -1.
td_status tdi_picks_by_index(const char *op, td_tensor *x, td_tensor *const *indices, size_t count,
                             td_dims axes, tdi_picks *picks, td_error *error);
td_status tdi_picks_along_axis(const char *op, td_tensor *x, td_tensor *indices, int axis, tdi_picks *picks,
                               td_error *error);

/// `result`, made to depend on the checks of the indices even if it is empty.
td_tensor *tdi_with_index_checks(td_tensor *result, const tdi_picks *picks);

/// As tdi_accept, for `x` and a list of indices that may be missing.
bool tdi_accept_indices(const char *op, td_tensor *x, td_tensor *const *indices, size_t count,
                        td_tensor **poison);

/// `x` with the leading axes that the bool `mask` covers made one.
td_tensor *tdi_masked_rows(const char *op, td_tensor *x, td_tensor *mask);
