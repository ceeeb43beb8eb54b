// A libFuzzer target for ONNX files. A refusal must be one printable line. With FUZZ_RUNS_MODELS in the
// environment, what loads is run too, which a sound model may make take any time.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "treadle_onnx.h"

enum { MOST_PORTS = 32, MOST_ELEMENTS = 1 << 12, DEVICE_BYTES = 16 << 20, WIDEST_ELEMENT = 16 };

static void check_message(const td_error *error) {
    bool is_sound = error->status != TD_OK && !strncmp(error->message, "onnx: ", 6);
    for (const char *next = error->message; *next; next++) is_sound &= (unsigned char)*next >= ' ';
    if (is_sound) return;
    fprintf(stderr, "fuzz_model: a refusal lacks its status or name, or is not safe to print\n");
    abort();
}

// Free lengths are 2, and all elements 1 or near 0.
static bool make_feed(const td_onnx *model, size_t index, td_onnx_feed *feed) {
    static unsigned char ones[MOST_ELEMENTS * WIDEST_ELEMENT];
    td_onnx_value input = {.struct_size = sizeof input};
    td_onnx_describe(model, TD_ONNX_INPUT, index, &input);
    *feed = (td_onnx_feed){input.name, .data = ones, .dtype = input.dtype ? input.dtype : TD_F32,
                           .shape = input.shape};
    if (input.shape.count < 0) feed->shape = TD_DIMS(2);
    int64_t count = 1;
    for (int axis = 0; axis < feed->shape.count; axis++) {
        if (feed->shape.values[axis] < 0) feed->shape.values[axis] = 2;
        if (feed->shape.values[axis] > MOST_ELEMENTS || (count *= feed->shape.values[axis]) > MOST_ELEMENTS)
            return false;
    }
    feed->size = (size_t)count * td_dtype_size(feed->dtype);
    for (size_t i = 0; i < sizeof ones; i += sizeof(int64_t)) ones[i] = 1;
    return true;
}

static void run(td_onnx *model) {
    td_onnx_feed feeds[MOST_PORTS];
    td_tensor *outputs[MOST_PORTS];
    size_t count = td_onnx_count(model, TD_ONNX_INPUT);
    if (count > MOST_PORTS || td_onnx_count(model, TD_ONNX_OUTPUT) > MOST_PORTS) return;
    for (size_t i = 0; i < count; i++)
        if (!make_feed(model, i, &feeds[i])) return;
    td_error error;
    if (td_onnx_run(model, feeds, count, outputs, &error) != TD_OK) return check_message(&error);
    if (outputs[0] && td_size(outputs[0]) <= MOST_ELEMENTS) td_eval(outputs, 1, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    td_error error = {0};
    td_onnx *model = td_onnx_open(&(td_onnx_desc){sizeof(td_onnx_desc), .data = data, .size = size}, &error);
    if (!model) return check_message(&error), 0;
    td_context_desc desc = {sizeof desc, .backend = TD_BACKEND_CPU, .memory_budget = DEVICE_BYTES};
    td_context *context = td_context_create(&desc, NULL);
    if (td_onnx_upload(model, context, &error) != TD_OK)
        check_message(&error);
    else if (getenv("FUZZ_RUNS_MODELS"))
        run(model);
    td_onnx_close(model);
    td_context_destroy(context);
    return 0;
}
