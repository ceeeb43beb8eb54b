// Sorting and searching. NaN comes last in either direction, zeros of both signs are equal, and complex
// numbers order by their real parts first, as in NumPy. Positions are int64.
#ifndef TREADLE_SORTING_H
#define TREADLE_SORTING_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Stable in both directions: equal elements keep their order.
TD_API td_tensor *td_sort(td_tensor *x, int axis, bool descending);
TD_API td_tensor *td_argsort(td_tensor *x, int axis, bool descending);

/// The `k` largest or smallest elements along `axis`, in that order. `*indices`, unless NULL, gets their
/// positions; of equal elements the first ones are taken.
TD_API td_tensor *td_top_k(td_tensor *x, int64_t k, int axis, bool largest, td_tensor **indices);

/// Where each of `values` would go in the ascending vector `sorted`: before its equals, or with `right`
/// after them.
TD_API td_tensor *td_searchsorted(td_tensor *sorted, td_tensor *values, bool right);

#ifdef __cplusplus
}
#endif

#endif
