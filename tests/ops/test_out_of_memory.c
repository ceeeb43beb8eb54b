// Fails each host allocation of each op in turn. The outcome must be TD_ERROR_MEMORY or the usual result:
// never a crash, and never a complaint about an argument, which is what looking at a failed step gives.
// On a GPU the ops take other routes, and are only built.
// Runs on: gpu cpu
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <treadle.h>

static long countdown = -1, allocations;

static void *faulty_resize(void *user, void *memory, size_t size) {
    (void)user;
    if (size && countdown >= 0 && countdown-- == 0) return NULL;
    allocations += (size > 0) - (memory != NULL);
    return size ? realloc(memory, size) : (free(memory), NULL);
}

static td_context *c;
static td_tensor *x, *row, *image, *indices, *mask, *one, *other;
static const td_pool_desc pool = {.struct_size = sizeof pool, .kernel = {2, {2, 2}}, .padding = {2, {1, 1}}};

static td_tensor *identity(int64_t size) { return td_eye(c, TD_F32, size, size, 0); }

#define LIST(...) (td_tensor *[]){__VA_ARGS__}, sizeof((td_tensor *[]){__VA_ARGS__}) / sizeof(td_tensor *)
static td_tensor *objective(td_tensor *const *parameters, size_t count, void *user) {
    (void)count, (void)user;
    td_tensor *h = td_linear(td_gelu(td_slice(parameters[0], 0, 1, 3, 1)), parameters[0],
                             td_take(parameters[1], indices, 0));
    return td_cross_entropy(td_qr(td_concat(LIST(h, parameters[0]), 0), false, NULL),
                            td_tile(td_select(indices, 0, 0), TD_DIMS(6)), NULL);
}

static td_tensor *gradient_at(td_tensor *matrix) {
    td_tensor *gradients[2];
    td_value_and_grad(objective, NULL, LIST(matrix, row), gradients);
    return gradients[0];
}

static td_tensor *sine(td_tensor *matrix) { return td_matmul(td_sin(matrix), x); }

typedef td_status transform(td_function *, td_tensor *const *, size_t, td_tensor **, td_error *);

static td_tensor *transformed(transform *apply, td_tracing tracing, td_tensor *(*body)(td_tensor *),
                              td_tensor *argument) {
    td_error error;
    td_tensor *parameter, *result = NULL, *example = td_rank(argument) == 2 ? argument : x;
    td_function *function = td_function_begin(c, tracing, &example, 1, &parameter, &error);
    bool ok = function && td_function_end(function, (td_tensor *[]){body(parameter)}, 1, &error) == TD_OK &&
              apply(function, &argument, 1, &result, &error) == TD_OK;
    td_function_destroy(function);
    return ok ? result : td_poison(c, error.status, error.message);
}

static td_tensor *recomputed(td_tensor *matrix) {
    return transformed(td_function_checkpoint, TD_TRACE_SHAPES, sine, matrix);
}

static td_tensor *stepped(void) {
    td_error error;
    td_tensor *parameter = td_variable(x);
    td_optimizer *optimizer = td_optimizer_create(&parameter, 1, NULL, &error);
    bool ok = optimizer && td_optimizer_step(optimizer, &x, 1, &error) == TD_OK;
    td_optimizer_destroy(optimizer);
    return ok ? parameter : td_poison(c, error.status, error.message);
}

#define OPS                                                                                                  \
    OP(full, td_full(TD_F16, TD_DIMS(3), one))                                                               \
    OP(arange, td_arange(c, TD_F32, 0, 3, 0.5))                                                              \
    OP(linspace, td_linspace(TD_F32, one, one, 3, true))                                                     \
    OP(eye, td_eye(c, TD_I32, 3, 4, 1))                                                                      \
    OP(pow, td_pow(indices, one))                                                                            \
    OP(clip, td_clip(x, one, row))                                                                           \
    OP(where, td_where(mask, x, indices))                                                                    \
    OP(reshape, td_reshape(td_transpose(x), TD_DIMS(-1)))                                                    \
    OP(bitcast, td_bitcast(td_transpose(x), TD_U8))                                                          \
    OP(argmax, td_argmax(x, TD_DIMS(0), false))                                                              \
    OP(std, td_std(x, TD_ALL_AXES, 1, true))                                                                 \
    OP(logsumexp, td_logsumexp(x, TD_DIMS(1), false))                                                        \
    OP(take, td_take(x, indices, 1))                                                                         \
    OP(take_along_axis, td_take_along_axis(row, indices, 0))                                                 \
    OP(index, td_index(x, LIST(indices, indices), TD_DIMS(0, 1)))                                            \
    OP(scatter, td_scatter(x, LIST(indices), TD_DIMS(0), x, TD_SCATTER_ADD))                                 \
    OP(scatter_along_axis, td_scatter_along_axis(row, indices, 0, one, TD_SCATTER_SET))                      \
    OP(scatter_mask, td_scatter_mask(x, mask, row))                                                          \
    OP(stack, td_stack(LIST(row, indices), 1))                                                               \
    OP(tile, td_tile(x, TD_DIMS(2, 1, 2)))                                                                   \
    OP(repeat, td_repeat(x, 2, 0))                                                                           \
    OP(roll, td_roll(x, TD_DIMS(1), TD_ALL_AXES))                                                            \
    OP(pad, td_pad(x, TD_DIMS(1, 2), TD_DIMS(2, 1), TD_PAD_REFLECT, NULL))                                   \
    OP(tril, td_tril(x, 0))                                                                                  \
    OP(diff, td_diff(x, 2, 0, one, x))                                                                       \
    OP(matmul, td_matmul(image, row))                                                                        \
    OP(log_softmax, td_log_softmax(x, 0))                                                                    \
    OP(layer_norm, td_layer_norm(x, TD_DIMS(1), row, row, 1e-5))                                             \
    OP(linear, td_gelu(td_linear(x, x, row)))                                                                \
    OP(rope, td_rope(x, indices, td_slice(row, 0, 0, 2, 1), TD_ROPE_HALVES))                                 \
    OP(attention,                                                                                            \
       td_attention(image, image, image,                                                                     \
                    &(td_attention_desc){.struct_size = sizeof(td_attention_desc), .causal = true}))         \
    OP(nonzero, td_nonzero_padded(x, 9, &other))                                                             \
    OP(compress, td_compress_padded(x, mask, 3, &other))                                                     \
    OP(repeat_by, td_repeat_by_padded(x, indices, 0, 8, &other))                                             \
    OP(unique, td_unique_padded(indices, 4, &other, &other, &other, &other))                                 \
    OP(argsort, td_argsort(x, 0, true))                                                                      \
    OP(top_k, td_top_k(x, 2, 1, true, &other))                                                               \
    OP(searchsorted, td_searchsorted(td_sort(row, 0, false), x, true))                                       \
    OP(cumulative_sum, td_cumulative_sum(x, 0, TD_DTYPE_DEFAULT, true))                                      \
    OP(random_normal, td_random_normal(1, td_scalar_int(c, 0), TD_F32, TD_DIMS(5)))                          \
    OP(conv2d, td_conv2d(image, image, NULL, NULL))                                                          \
    OP(max_pool2d, td_max_pool2d(image, &pool, &other))                                                      \
    OP(avg_pool2d, td_avg_pool2d(image, &pool))                                                              \
    OP(resize_bilinear, td_resize_bilinear(image, 3, 5, false))                                              \
    OP(einsum, td_einsum("ij,jk,k->i", LIST(x, x, row)))                                                     \
    OP(tensordot, td_tensordot(x, x, TD_DIMS(0), TD_DIMS(1)))                                                \
    OP(fftn, td_fftn(x, TD_DIMS(3, 4), TD_DIMS(0, 1), TD_FFT_ORTHO))                                         \
    OP(irfft, td_irfft(td_rfft(x, 4, 1, TD_FFT_BACKWARD), 4, 1, TD_FFT_BACKWARD))                            \
    OP(solve, td_solve(x, row))                                                                              \
    OP(slogdet, td_slogdet(x, &other))                                                                       \
    OP(cholesky, td_cholesky(x, false))                                                                      \
    OP(qr, td_qr(x, true, &other))                                                                           \
    OP(eigh, td_eigh(x, false, &other))                                                                      \
    OP(pinv, td_pinv(x, NULL))                                                                               \
    OP(matrix_power, td_matrix_power(x, -3))                                                                 \
    OP(cross, td_cross(td_slice(x, 1, 0, 3, 1), td_slice(row, 0, 1, 4, 1), -1))                              \
    OP(matrix_norm, td_matrix_norm(x, TD_NORM_NUCLEAR, true))                                                \
    OP(prime_fft, td_fftshift(td_fft(row, 67, 0, TD_FFT_ORTHO), TD_ALL_AXES))                                \
    OP(long_fft, td_slice(td_fft(row, 1 << 15, 0, TD_FFT_ORTHO), 0, 0, 4, 1))                                \
    OP(vecdot, td_vecdot(td_outer(row, row), row, -1))                                                       \
    OP(blocked_inv, td_trace(td_inv(td_cholesky(identity(65), false)), 0, TD_F32))                           \
    OP(blocked_det, td_det(identity(65)))                                                                    \
    OP(blocked_eigh, td_eigh(identity(33), false, &other))                                                   \
    OP(blocked_svd, td_select(td_svd(td_slice(identity(66), 1, 0, 33, 1), true, &other, &other), 0, 0))      \
    OP(grad, gradient_at(x))                                                                                 \
    OP(jvp, transformed(td_function_jvp, TD_TRACE_VALUES, sine, x))                                          \
    OP(jit, transformed(td_function_call, TD_TRACE_SHAPES, sine, x))                                         \
    OP(vmap, transformed(td_function_map, TD_TRACE_SHAPES, gradient_at, td_stack(LIST(x, td_sqrt(x)), 0)))   \
    OP(checkpoint, transformed(td_function_vjp, TD_TRACE_VALUES, recomputed, x))                             \
    OP(optimizer_step, stepped())                                                                            \
    OP(quantize, td_quantize(td_tile(row, TD_DIMS(8)), TD_Q8_0))                                             \
    OP(from_host_strided, td_from_host_strided(c, TD_U8, TD_DIMS(2, 2), TD_DIMS(1, 2), 0, "abcd", 4))

#define OP(name, call)                                                                                       \
    static td_tensor *make_##name(void) { return call; }
OPS
#undef OP

    typedef struct {
    td_tensor *(*make)(void);
} op;

static td_status attempt(const op *tried, char *bytes, size_t capacity, td_error *error) {
    td_device_info info = {.struct_size = sizeof info};
    td_context_info(c, &info);
    td_scope scope = td_scope_begin(c);
    td_tensor *result = tried->make();
    size_t size = (size_t)td_size(result) *
                  (td_dtype_block(td_dtype_of(result)) > 1 ? 4 : td_dtype_size(td_dtype_of(result)));
    assert_true(size <= capacity);
    td_status status =
        info.backend == TD_BACKEND_CPU ? td_read(result, bytes, size, error) : td_check(result, error);
    td_scope_end(scope, NULL);
    return status;
}

static void sweep(void **state) {
    char usual[1024] = {0}, got[sizeof usual];
    td_error error;
    countdown = -1;
    if (attempt(*state, usual, sizeof usual, &error) != TD_OK) fail_msg("%s", error.message);
    // An op of thousands of steps has its later allocations sampled.
    for (long n = 0; countdown < 0; n += n < 400 ? 1 : n / 16) {
        memset(got, 0, sizeof got);
        countdown = n;
        td_status status = attempt(*state, got, sizeof got, &error);
        if (status == TD_OK) assert_memory_equal(got, usual, sizeof got);
        if (status != TD_OK && status != TD_ERROR_MEMORY) fail_msg("allocation %ld: %s", n, error.message);
    }
}

static int start(void **state) {
    (void)state;
    c = td_context_create(
        &(td_context_desc){.struct_size = sizeof(td_context_desc), .allocator.resize = faulty_resize}, NULL);
    const float values[] = {9, 1, 0, 2, 1, 8, 3, 0, 0, 3, 7, 1, 2, 0, 1, 6};
    x = td_from_host(c, TD_F32, TD_DIMS(4, 4), values, sizeof values);
    row = td_select(x, 0, 1);
    image = td_reshape(x, TD_DIMS(1, 1, 4, 4));
    indices = td_from_host(c, TD_I32, TD_DIMS(4), (int32_t[]){2, 0, 2, 1}, 16);
    mask = td_from_host(c, TD_BOOL, TD_DIMS(4), (bool[]){true, false, true, true}, 4);
    one = td_scalar(c, 1);
    return c ? 0 : -1;
}

static void nothing_has_leaked(void **state) {
    (void)state;
    td_context_destroy(c);
    assert_int_equal(allocations, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
#define OP(name, call) {#name "_reports_a_failed_allocation", sweep, NULL, NULL, &(op){make_##name}},
        OPS cmocka_unit_test(nothing_has_leaked),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
