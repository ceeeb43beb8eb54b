// Drives random sequences of API calls against the CPU backend. Every op that gives a tensor takes part:
// calls.inc, which test_hardening.py writes from the headers, draws its arguments by their types.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <treadle.h>

enum { TENSORS = 8, SCOPES = 4, MOST_ELEMENTS = 2048, MEMORY_BUDGET = 8 << 20, MOST_STEPS = 48 };

static const uint8_t *input, *input_end;
static td_context *context;
static td_tensor *tensors[TENSORS];
static td_scope scopes[SCOPES];
static td_program *program;

static unsigned draw(unsigned count) { return input < input_end ? *input++ % count : 0; }

static int64_t draw_integer(void) {
    static const int64_t extremes[] = {INT64_MIN, INT64_MIN + 1, INT64_MAX, INT32_MIN,
                                       INT32_MAX, 1LL << 32,     1LL << 57, 65537};
    static const int64_t usual[] = {1, 2, 0, 3, -1, 4, 1, 2, 5, -2, 7, 32, 3, 17, -3, 21};
    unsigned choice = draw(256);
    return choice >= 248 ? extremes[choice - 248] : usual[choice % 16];
}

static double draw_real(void) {
    static const double special[] = {NAN, INFINITY, -INFINITY, -0.0, 1e-320, 1e300, 0.5, -0.25};
    return draw(4) == 3 ? special[draw(8)] : (double)draw_integer();
}

static td_dims draw_dims(void) {
    static const int32_t counts[] = {1,  2, 2, 1, 3, 0, 4, -1, 2, 1, 3, TD_MAX_RANK, 2, TD_MAX_RANK + 1,
                                     -7, 1};
    td_dims dims = {.count = counts[draw(16)]};
    for (int i = 0; i < TD_MAX_RANK; i++) dims.values[i] = i < dims.count && i < 4 ? draw_integer() : 1;
    return dims;
}

static td_tensor *draw_tensor(void) { return tensors[draw(TENSORS)]; }
static td_dtype draw_dtype(void) { return (td_dtype)(draw(2) ? draw(28) : draw(2) ? TD_I32 : TD_F32); }

static const char *draw_text(void) {
    static const char letters[] = "ijk,,->.. A\xc3";
    static char text[16];
    memset(text, 0, sizeof text);
    for (unsigned i = 0, length = draw(sizeof text); i < length; i++)
        text[i] = letters[draw(sizeof letters - 1)];
    return draw(32) == 31 ? NULL : text;
}

// Huge tensors are lazy, and would only waste the time that it takes to compute them.
static void keep(td_tensor *x) {
    int64_t size = 1;
    for (int axis = 0; axis < td_rank(x); axis++) size *= td_dim(x, axis) ? td_dim(x, axis) : 1;
    if (size > MOST_ELEMENTS || (td_check(x, NULL) != TD_OK && draw(8) != 7)) return;
    td_tensor **place = &tensors[draw(TENSORS)], *old = *place;
    *place = td_retain(x);
    td_release(old);
}

#include "calls.inc"

static uint8_t bytes[16 * MOST_ELEMENTS], read_later[16 * MOST_ELEMENTS];
static int reads_pending;

static size_t bytes_of(td_tensor *x) {
    td_dtype dtype = td_dtype_of(x);
    return (size_t)td_size(x) * (td_dtype_block(dtype) > 1 ? 4 : td_dtype_size(dtype));
}

static void upload(void) {
    td_dtype dtype = draw_dtype();
    td_dims shape = draw_dims();
    int64_t size = td_size(td_zeros(context, TD_U8, shape));
    if (size > MOST_ELEMENTS || !td_dtype_size(dtype)) return;
    size_t count = (size_t)size / td_dtype_block(dtype) * td_dtype_size(dtype);
    for (size_t i = 0; i < count; i++) bytes[i] = i < 32 ? (uint8_t)draw(256) : bytes[i - 29];
    keep(td_from_host(context, dtype, shape, bytes, count));
}

static void count_read(void *user, const td_error *error) {
    (void)user, (void)error;
    reads_pending--;
}

static void step(void);

static td_status recorded_steps(td_context *unused, void *user, td_error *error) {
    (void)unused, (void)user, (void)error;
    for (unsigned count = draw(6); count > 0; count--) step();
    return draw(16) == 15 ? TD_ERROR_CANCELLED : TD_OK;
}

// NOLINTNEXTLINE(misc-no-recursion): td_record refuses to nest.
static void step(void) {
    td_tensor *x = draw_tensor();
    td_error error = {0};
    td_status status = TD_OK;
    switch (draw(24)) {
    case 0: upload(); break;
    case 1: keep(td_variable(x)); break;
    case 2: status = td_assign(x, draw_tensor(), &error); break;
    case 3: status = td_assign_at(x, (int)draw_integer(), draw_tensor(), draw_tensor(), &error); break;
    case 4: status = td_write(x, bytes, bytes_of(x), &error); break;
    case 5: status = td_read(x, bytes, bytes_of(x), &error); break;
    case 6:
        reads_pending += td_read_async(x, read_later, bytes_of(x), count_read, NULL, NULL) == TD_OK;
        break;
    case 7: status = draw(2) ? td_flush(context, &error) : td_eval(tensors, draw(TENSORS), &error); break;
    case 8: scopes[draw(SCOPES)] = td_scope_begin(context); break;
    case 9: td_scope_end(scopes[draw(SCOPES)], x); break;
    case 10: status = td_program_run(program, &error); break;
    case 11: td_text_destroy(draw(2) ? td_to_string(x, NULL, NULL) : td_graph_dot(&x, 1, NULL)); break;
    case 12: {
        td_program *recorded = td_record(context, recorded_steps, NULL, NULL);
        td_program_destroy(program);
        program = recorded;
        break;
    }
    case 13: keep(td_require(x, draw_tensor(), TD_ERROR_ARGUMENT, "fuzz: its own check failed")); break;
    default: call(draw(256) * 256 + draw(256));
    }
    if (status != error.status || (status != TD_OK && !strchr(error.message, ':'))) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    input = data;
    input_end = data + size;
    td_context_desc desc = {
        .struct_size = sizeof desc, .backend = TD_BACKEND_CPU, .memory_budget = MEMORY_BUDGET};
    desc.flags = draw(4) == 3 ? TD_CONTEXT_NO_FUSION | TD_CONTEXT_NO_FAST_KERNELS : 0;
    context = td_context_create(&desc, NULL);
    memset(scopes, 0, sizeof scopes);
    memset(bytes, 0, sizeof bytes);
    const td_dims shapes[TENSORS] = {TD_DIMS(3, 3), TD_DIMS(3), TD_DIMS(2, 3, 3),    TD_DIMS(3, 3),
                                     TD_NO_DIMS,    TD_DIMS(3), TD_DIMS(1, 2, 3, 3), TD_DIMS(2, 32)};
    const td_dtype dtypes[TENSORS] = {TD_F32, TD_I32, TD_C128, TD_F32, TD_I64, TD_BOOL, TD_F16, TD_F64};
    for (int i = 0; i < TENSORS; i++) {
        td_tensor *x = td_iota(context, dtypes[i], shapes[i]);
        tensors[i] = td_retain(i == 3 ? td_variable(x) : x);
    }
    for (int steps = 0; steps < MOST_STEPS && input < input_end; steps++) step();
    for (int i = 0; i < TENSORS; i++) td_read(tensors[i], bytes, bytes_of(tensors[i]), NULL);
    td_context_destroy(context);
    if (reads_pending) abort();
    td_program_destroy(program);
    program = NULL;
    for (int i = 0; i < TENSORS; i++) td_release(tensors[i]);
    return 0;
}
