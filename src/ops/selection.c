// Ops whose shape depends on the data. Each gives every item of its input a number of entries in the result;
// the running total of those numbers holds the count, and a search in it finds each entry's item. A long
// mask is packed into bits first, whose running total is short, and its items go straight to their places.
#include "ops/indexing.h"
#include "ops/scan.h"
#include "ops/sort.h"

enum { MAX_RESULTS = 4 };
enum { WORD_BITS = 32, LEAST_PACKED = 16384 };
enum { SOURCE, TOTALS, WORDS, ORDER, INVERSE, HELD_COUNT };

typedef struct selection {
    const char *op;
    td_context *context;
    int axis;
    td_tensor *held[HELD_COUNT]; ///< What `finish` needs; those that it does not are NULL.
    td_tensor *count;            ///< int64, or the poison that stopped the op.
    size_t result_count;
    /// `items` has the item of each entry, or -1.
    void (*finish)(const struct selection *job, td_tensor *items, td_tensor **results);
} selection;

static void count_entries(selection *job, td_tensor *entries) {
    int64_t items = td_size(entries);
    td_dtype dtype = td_dtype_of(entries) == TD_BOOL ? TD_I32 : TD_I64;
    if (items > INT32_MAX)
        entries = tdi_refuse(job->context, TD_ERROR_LIMIT,
                             "%s: %" PRId64 " elements exceed the limit of 2^31 - 1", job->op, items);
    td_tensor *totals =
        tdi_scan(job->op, TDI_OP_ADD, td_astype(td_reshape(entries, TD_DIMS(items)), dtype), 0, NULL);
    job->held[TOTALS] = totals;
    job->count = items == 0 && !tdi_is_poison(totals) ? tdi_constant_int(job->context, TD_I64, 0)
                                                      : td_astype(td_select(totals, 0, -1), TD_I64);
}

static td_tensor *count_bits(td_tensor *words) {
    return td_astype(tdi_elementwise(TDI_OP_BIT_COUNT, TD_U32, &words, 1), TD_I32);
}

static td_tensor *bit_numbers(td_context *context, int64_t count) {
    return td_iota(context, TD_U32, TD_DIMS(count));
}

// A word for each `bits` elements of a vector.
static td_tensor *pack(td_tensor *mask, int64_t bits) {
    td_tensor *rows = td_astype(td_reshape(mask, TD_DIMS(-1, bits)), TD_U32);
    return tdi_reduce(TDI_OP_ADD, td_bitwise_left_shift(rows, bit_numbers(td_context_of(mask), bits)),
                      1U << 1, false);
}

static void count_mask(selection *job, td_tensor *mask) {
    int64_t items = td_size(mask), rest = items % WORD_BITS;
    if (items < LEAST_PACKED || items > INT32_MAX - WORD_BITS) {
        count_entries(job, mask);
        return;
    }
    mask = td_reshape(mask, TD_DIMS(items));
    td_tensor *words = pack(td_slice(mask, 0, 0, items - rest, 1), WORD_BITS);
    if (rest) words = td_concat(TDI_TENSORS(words, pack(td_slice(mask, 0, -rest, TD_OPEN, 1), rest)), 0);
    job->held[WORDS] = tdi_stored(words);
    job->held[TOTALS] = tdi_scan(job->op, TDI_OP_ADD, count_bits(words), 0, NULL);
    job->count = td_astype(td_select(job->held[TOTALS], 0, -1), TD_I64);
}

// The items of a packed mask. With `is_exact`, they fill the capacity.
static td_tensor *place_items(const selection *job, int64_t capacity, bool is_exact) {
    td_context *context = job->context;
    td_tensor *later =
        td_bitwise_right_shift(td_expand_dims(job->held[WORDS], 1), bit_numbers(context, WORD_BITS));
    TDI_ACCEPT(job->op, later);
    int64_t room = tdi_min(capacity, td_size(later));
    td_tensor *none = tdi_constant_int(context, TD_I32, -1);
    if (!room) return td_broadcast_to(none, TD_DIMS(0));
    td_tensor *places = td_subtract(td_expand_dims(job->held[TOTALS], 1), count_bits(later));
    places = tdi_index_if(
        td_logical_and(td_bitwise_and(later, tdi_int_like(later, 1)), tdi_is_below(places, room)), places);
    tdi_picks picks = {.shape = td_shape(later), .indices = {places}};
    td_tensor *items =
        is_exact ? tdi_empty(context, TD_I32, TD_DIMS(room)) : td_broadcast_to(none, TD_DIMS(room));
    items = tdi_scatter(job->op, items, &picks, tdi_positions(context, picks.shape), TDI_SCATTER_DISTINCT);
    return room < capacity ? td_pad(items, TD_DIMS(0), TD_DIMS(capacity - room), TD_PAD_CONSTANT, none)
                           : items;
}

static void finish(const selection *job, int64_t capacity, bool is_exact, td_tensor **results) {
    td_tensor *totals = job->held[TOTALS], *items = job->count;
    if (!tdi_is_poison(items) && capacity < 0) {
        items = tdi_refuse(job->context, TD_ERROR_ARGUMENT, "%s: the capacity is negative: %" PRId64, job->op,
                           capacity);
    } else if (!tdi_is_poison(items) && job->held[WORDS]) {
        items = place_items(job, capacity, is_exact);
    } else if (!tdi_is_poison(items)) {
        td_dtype dtype = capacity > INT32_MAX ? TD_I64 : td_dtype_of(totals);
        items = tdi_search(td_astype(totals, dtype), td_iota(job->context, dtype, TD_DIMS(capacity)),
                           (tdi_search_side){.right = true});
        items = tdi_index_if(tdi_is_below(items, td_size(totals)), items);
    }
    for (size_t i = 0; i < job->result_count; i++) results[i] = items;
    if (!tdi_is_poison(items)) job->finish(job, items, results);
}

// Each form ends `scope`, in which the job was prepared. `outputs` takes the results after the first.
static td_tensor *conclude(td_scope scope, selection job, int64_t capacity, bool is_exact,
                           td_tensor **const *outputs, td_tensor **count) {
    td_tensor *results[MAX_RESULTS + 1] = {[MAX_RESULTS] = count ? job.count : NULL};
    finish(&job, capacity, is_exact, results);
    for (size_t i = 1; i < job.result_count; i++) {
        if (!outputs[i - 1]) results[i] = NULL;
    }
    tdi_scope_end_all(scope, results, TDI_COUNT(results));
    for (size_t i = 1; i < job.result_count; i++) {
        if (outputs[i - 1]) *outputs[i - 1] = results[i];
    }
    if (count) *count = results[MAX_RESULTS];
    return results[0];
}

static td_tensor *padded(td_scope scope, selection job, int64_t capacity, td_tensor **const *outputs,
                         td_tensor **count) {
    return conclude(scope, job, capacity, false, outputs, count);
}

static td_tensor *blocking(td_scope scope, selection job, td_tensor **const *outputs) {
    int64_t count = 0;
    td_error error;
    if (!tdi_is_poison(job.count) && (tdi_context_check(job.context, job.op, true, &error) != TD_OK ||
                                      td_read(job.count, &count, sizeof count, &error) != TD_OK))
        job.count = tdi_poison_with(job.context, &error);
    return conclude(scope, job, count, true, outputs, NULL);
}

typedef struct {
    selection job;
    int64_t count;
    td_results_callback callback;
    void *user;
} waiting_selection;

static void release_waiting(waiting_selection *waiting) {
    selection job = waiting->job;
    // The last tensor may take the context, and its allocator, with it.
    tdi_free(&job.context->allocator, waiting);
    for (int i = 0; i < HELD_COUNT; i++) td_release(job.held[i]);
    td_release(job.count);
}

static void count_arrived(void *user, const td_error *failure) {
    waiting_selection *waiting = user;
    td_scope scope = td_scope_begin(waiting->job.context);
    td_tensor *results[MAX_RESULTS];
    td_error error;
    if (!failure) finish(&waiting->job, waiting->count, true, results);
    for (size_t i = 0; !failure && i < waiting->job.result_count; i++) {
        if (td_check(results[i], &error) != TD_OK) failure = &error;
    }
    waiting->callback(waiting->user, failure ? NULL : results, failure ? 0 : waiting->job.result_count,
                      failure);
    td_scope_end(scope, NULL);
    release_waiting(waiting);
}

static td_status start_waiting(const selection *job, td_results_callback callback, void *user,
                               td_error *error) {
    TDI_TRY(tdi_tensor_check(job->count, job->op, true, error));
    if (!callback) return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the callback is NULL", job->op);
    waiting_selection *waiting = tdi_alloc(&job->context->allocator, sizeof *waiting);
    if (!waiting) return tdi_fail_memory(error, job->op);
    *waiting = (waiting_selection){.job = *job, .callback = callback, .user = user};
    // A variable may change before the count arrives.
    waiting->job.held[SOURCE] = td_snapshot(job->held[SOURCE]);
    for (int i = 0; i < HELD_COUNT; i++) td_retain(waiting->job.held[i]);
    td_retain(job->count);
    td_status status =
        td_read_async(job->count, &waiting->count, sizeof waiting->count, count_arrived, waiting, error);
    if (status != TD_OK) release_waiting(waiting);
    return status;
}

static td_status async(td_scope scope, selection job, td_results_callback callback, void *user,
                       td_error *error) {
    td_status status = start_waiting(&job, callback, user, error);
    td_scope_end(scope, NULL);
    return status;
}

static void finish_nonzero(const selection *job, td_tensor *items, td_tensor **results) {
    td_tensor *x = job->held[SOURCE], *coordinates[TD_MAX_RANK];
    td_tensor *rest = td_maximum(items, tdi_int_like(items, 0));
    for (int axis = td_rank(x) - 1; axis > 0; axis--) {
        td_tensor *length = tdi_int_like(rest, tdi_max(1, tdi_min(INT32_MAX, td_dim(x, axis))));
        coordinates[axis] = td_astype(td_remainder(rest, length), TD_I64);
        rest = td_floor_divide(rest, length);
    }
    coordinates[0] = td_astype(rest, TD_I64);
    results[0] = td_stack(coordinates, (size_t)td_rank(x), 0);
}

static selection prepare_nonzero(td_tensor *x) {
    selection job = {"nonzero", td_context_of(x), 0, {x}, NULL, 1, finish_nonzero};
    if (!tdi_accept(job.op, &x, 1, &job.count)) return job;
    count_mask(&job, td_rank(x) ? td_astype(x, TD_BOOL)
                                : tdi_refuse(job.context, TD_ERROR_SHAPE, "nonzero: the tensor has no axes"));
    return job;
}

static void finish_take(const selection *job, td_tensor *items, td_tensor **results) {
    results[0] = tdi_pick_along(job->held[SOURCE], items, job->axis);
}

static selection prepare_compress(td_tensor *x, td_tensor *mask) {
    td_tensor *rows = tdi_masked_rows("compress", x, mask);
    selection job = {"compress", td_context_of(x), 0, {rows}, rows, 1, finish_take};
    if (!tdi_is_poison(rows)) count_mask(&job, mask);
    return job;
}

static td_tensor *checked_repeats(td_tensor *x, td_tensor *repeats, int *axis) {
    TDI_ACCEPT("repeat", x, repeats);
    TDI_CHECK(x->context, tdi_check_axis("repeat", td_rank(x), axis, &error));
    if (!tdi_is_kind(td_dtype_of(repeats), TDI_KIND_BOOL | TDI_KIND_INTEGER))
        return tdi_refuse(x->context, TD_ERROR_DTYPE, "repeat: counts must be integers, but are %s",
                          td_dtype_name(td_dtype_of(repeats)));
    int64_t length = td_dim(x, *axis);
    if (td_rank(repeats) > 1 || (td_size(repeats) != 1 && td_size(repeats) != length))
        return tdi_refuse(x->context, TD_ERROR_SHAPE,
                          "repeat: counts of shape %s do not match axis %d of shape %s",
                          tdi_show(td_shape(repeats)).text, *axis, tdi_show(td_shape(x)).text);
    // The bound keeps the total from overflowing.
    td_tensor *counts = td_broadcast_to(td_astype(repeats, TD_I64), TD_DIMS(length));
    td_tensor *bound = tdi_int_like(counts, INT64_MAX / tdi_max(length, 1));
    td_tensor *ok =
        td_logical_and(td_greater_equal(counts, tdi_int_like(counts, 0)), td_less_equal(counts, bound));
    tdi_fault fault = {TD_ERROR_ARGUMENT, "repeat",
                       "%s: a count is %" PRId64 ", but must be from 0 to %" PRId64};
    return tdi_require(td_where(ok, counts, tdi_int_like(counts, 0)), ok, counts, bound, fault);
}

static selection prepare_repeat(td_tensor *x, td_tensor *repeats, int axis) {
    td_tensor *counts = checked_repeats(x, repeats, &axis);
    selection job = {"repeat", td_context_of(x), axis, {x}, counts, 1, finish_take};
    if (!tdi_is_poison(counts)) count_entries(&job, counts);
    return job;
}

static void finish_unique(const selection *job, td_tensor *starts, td_tensor **results) {
    td_tensor *totals = job->held[TOTALS];
    td_tensor *ends = tdi_search(totals, tdi_pick_along(totals, starts, 0), (tdi_search_side){.right = true});
    results[0] = tdi_pick_along(job->held[SOURCE], starts, 0);
    results[1] = td_astype(tdi_pick_along(job->held[ORDER], starts, 0), TD_I64);
    results[2] = job->held[INVERSE];
    results[3] = td_astype(td_subtract(ends, td_maximum(starts, tdi_int_like(starts, 0))), TD_I64);
}

static selection prepare_unique(td_tensor *x) {
    selection job = {"unique", td_context_of(x), 0, {NULL}, NULL, 4, finish_unique};
    if (!tdi_accept(job.op, &x, 1, &job.count)) return job;
    td_context *context = job.context;
    int64_t size = td_size(x);
    tdi_sorted row = tdi_sort_rows(td_reshape(x, TD_DIMS(1, size)), false, TDI_SORT_BOTH);
    td_tensor *sorted = job.held[SOURCE] = td_select(row.keys, 0, 0);
    td_tensor *order = job.held[ORDER] = td_select(row.positions, 0, 0);
    td_tensor *is_first = tdi_is_below(tdi_coordinates(context, 1, 0, size, size), 1);
    count_entries(&job,
                  td_logical_or(is_first, td_not_equal(sorted, td_roll(sorted, TD_DIMS(1), TD_DIMS(0)))));

    // A permutation sends no two elements to one place.
    tdi_picks places = {.shape = TD_DIMS(size), .indices = {order}};
    td_tensor *inverse = tdi_scatter(job.op, tdi_empty(context, TD_I32, places.shape), &places,
                                     tdi_plus(job.held[TOTALS], -1), TDI_SCATTER_DISTINCT);
    job.held[INVERSE] = td_reshape(td_astype(inverse, TD_I64), td_shape(x));
    return job;
}

static td_scope scope_for(td_tensor *x) { return td_scope_begin(td_context_of(x)); }

td_tensor *td_nonzero(td_tensor *x) {
    td_scope scope = scope_for(x);
    return blocking(scope, prepare_nonzero(x), NULL);
}

td_status td_nonzero_async(td_tensor *x, td_results_callback callback, void *user, td_error *error) {
    td_scope scope = scope_for(x);
    return async(scope, prepare_nonzero(x), callback, user, error);
}

td_tensor *td_nonzero_padded(td_tensor *x, int64_t capacity, td_tensor **count) {
    td_scope scope = scope_for(x);
    return padded(scope, prepare_nonzero(x), capacity, NULL, count);
}

td_tensor *td_compress(td_tensor *x, td_tensor *mask) {
    td_scope scope = scope_for(x);
    return blocking(scope, prepare_compress(x, mask), NULL);
}

td_status td_compress_async(td_tensor *x, td_tensor *mask, td_results_callback callback, void *user,
                            td_error *error) {
    td_scope scope = scope_for(x);
    return async(scope, prepare_compress(x, mask), callback, user, error);
}

td_tensor *td_compress_padded(td_tensor *x, td_tensor *mask, int64_t capacity, td_tensor **count) {
    td_scope scope = scope_for(x);
    return padded(scope, prepare_compress(x, mask), capacity, NULL, count);
}

td_tensor *td_repeat_by(td_tensor *x, td_tensor *repeats, int axis) {
    td_scope scope = scope_for(x);
    return blocking(scope, prepare_repeat(x, repeats, axis), NULL);
}

td_status td_repeat_by_async(td_tensor *x, td_tensor *repeats, int axis, td_results_callback callback,
                             void *user, td_error *error) {
    td_scope scope = scope_for(x);
    return async(scope, prepare_repeat(x, repeats, axis), callback, user, error);
}

td_tensor *td_repeat_by_padded(td_tensor *x, td_tensor *repeats, int axis, int64_t capacity,
                               td_tensor **count) {
    td_scope scope = scope_for(x);
    return padded(scope, prepare_repeat(x, repeats, axis), capacity, NULL, count);
}

td_tensor *td_unique(td_tensor *x, td_tensor **indices, td_tensor **inverse, td_tensor **counts) {
    td_scope scope = scope_for(x);
    return blocking(scope, prepare_unique(x), (td_tensor * *const[]){indices, inverse, counts});
}

td_status td_unique_async(td_tensor *x, td_results_callback callback, void *user, td_error *error) {
    td_scope scope = scope_for(x);
    return async(scope, prepare_unique(x), callback, user, error);
}

td_tensor *td_unique_padded(td_tensor *x, int64_t capacity, td_tensor **indices, td_tensor **inverse,
                            td_tensor **counts, td_tensor **count) {
    td_scope scope = scope_for(x);
    return padded(scope, prepare_unique(x), capacity, (td_tensor * *const[]){indices, inverse, counts},
                  count);
}
