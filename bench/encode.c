// The host's cost of a recorded program, in the application's encoder and in Treadle's own submits.
// Prints JSON: for each number of dispatches, the median microseconds for one dispatch.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <treadle.h>
#include <webgpu.h>

enum { ELEMENTS = 256, VARIABLES = 16, FRAMES = 101 };
enum { WRITE, ENCODE, FINISH, SUBMIT, RUN, WAIT, PHASES };

typedef struct {
    td_tensor *rows[VARIABLES], *step;
    int dispatches;
} chain;

static td_error error;

static void require(bool holds) {
    if (holds) return;
    fprintf(stderr, "treadle-encode-bench: %s\n", error.status ? error.message : "a result is wrong");
    exit(EXIT_FAILURE);
}

// Microseconds since the last call.
static double lap(void) {
    static struct timespec last;
    struct timespec before = last;
    timespec_get(&last, TIME_UTC);
    return 1e6 * (double)(last.tv_sec - before.tv_sec) + 1e-3 * (double)(last.tv_nsec - before.tv_nsec);
}

// Each dispatch reads what the one before it wrote, and neighbours differ in pipeline and bind group.
static td_status pass_along(td_context *context, void *user, td_error *cause) {
    (void)context;
    chain *c = user;
    td_status status = TD_OK;
    for (int i = 0; i < c->dispatches && status == TD_OK; i++) {
        td_tensor *sum = td_add(c->rows[i % VARIABLES], c->step);
        status = td_assign(c->rows[(i + 1) % c->dispatches % VARIABLES], i % 2 ? td_abs(sum) : sum, cause);
    }
    return status;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void time_frame(td_context *context, const td_device_handles *gpu, chain *c, td_program *program,
                       double times[PHASES][FRAMES], int frame) {
    const float one = 1;
    lap();
    require(td_write(c->step, &one, sizeof one, &error) == TD_OK);
    times[WRITE][frame] = lap();
    WGPUCommandEncoder encoder = wgpuDeviceCreateCommandEncoder(gpu->device, NULL);
    lap();
    require(td_program_encode(program, encoder, &error) == TD_OK);
    times[ENCODE][frame] = lap();
    WGPUCommandBuffer commands = wgpuCommandEncoderFinish(encoder, NULL);
    times[FINISH][frame] = lap();
    wgpuQueueSubmit(gpu->queue, 1, &commands);
    times[SUBMIT][frame] = lap();
    wgpuCommandBufferRelease(commands);
    wgpuCommandEncoderRelease(encoder);
    require(td_synchronize(context, &error) == TD_OK);
    lap();
    require(td_program_run(program, &error) == TD_OK && td_flush(context, &error) == TD_OK);
    times[RUN][frame] = lap();
    // This wait includes encoding the next run, which is why that one is cheap.
    require(td_synchronize(context, &error) == TD_OK);
    times[WAIT][frame] = lap();
}

static void measure(td_context *context, const td_device_handles *gpu, int dispatches, const char *end) {
    td_scope scope = td_scope_begin(context);
    chain c = {.step = td_variable(td_zeros(context, TD_F32, TD_NO_DIMS)), .dispatches = dispatches};
    for (int i = 0; i < VARIABLES; i++) c.rows[i] = td_variable(td_zeros(context, TD_F32, TD_DIMS(ELEMENTS)));
    td_program *program = td_record(context, pass_along, &c, &error);
    require(program != NULL);

    static double times[PHASES][FRAMES];
    td_stats before = {.struct_size = sizeof before}, after = before;
    td_context_stats(context, &before);
    for (int frame = 0; frame < FRAMES; frame++) time_frame(context, gpu, &c, program, times, frame);
    td_context_stats(context, &after);
    float first[ELEMENTS], total = 2.0f * FRAMES * (float)dispatches;
    require(td_read(c.rows[0], first, sizeof first, &error) == TD_OK);
    require(first[ELEMENTS - 1] == total && (float)(after.dispatches - before.dispatches) == total);

    double median[PHASES];
    for (int phase = 0; phase < PHASES; phase++) {
        qsort(times[phase], FRAMES, sizeof(double), by_value);
        median[phase] = times[phase][FRAMES / 2] / (phase == WRITE ? 1 : dispatches);
    }
    printf("\"%d\": {\"encode\": %.3f, \"finish\": %.3f, \"submit\": %.3f, \"run_and_flush\": %.3f, "
           "\"wait\": %.3f, \"one_write\": %.3f}%s\n",
           dispatches, median[ENCODE], median[FINISH], median[SUBMIT], median[RUN], median[WAIT],
           median[WRITE], end);
    td_program_destroy(program);
    td_scope_end(scope, NULL);
}

int main(void) {
    td_context *context = td_context_create(NULL, &error);
    td_device_handles gpu = {.struct_size = sizeof gpu};
    require(context && td_context_lend(context, &gpu, &error) == TD_OK);
    printf("{");
    measure(context, &gpu, 1, ",");
    measure(context, &gpu, 16, ",");
    measure(context, &gpu, 256, "}");
    td_context_destroy(context);
    return EXIT_SUCCESS;
}
