// The code of docs/custom-kernels.md.
#include <stdio.h>
#include <string.h>
#include <treadle.h>

static td_tensor *fade(td_tensor *x, td_tensor *edge) {
    return td_expression("smoothstep(0.0, x1, x0)", TD_F32, (td_tensor *[]){x, edge}, 2);
}

static td_tensor *diffuse(td_tensor *heat, td_tensor *rate) {
    td_kernel_input inputs[] = {{"heat", heat}, {"rate", rate}};
    td_kernel_output next = {"next", TD_F32, TD_OUTPUT_STORED_ONCE, td_shape(heat)};
    td_kernel_desc kernel = {
        .struct_size = sizeof kernel,
        .name = "diffuse",
        .wgsl = "fn element(index: u32) {\n"
                "    let y = index / shape_heat(1);\n"
                "    let x = index % shape_heat(1);\n"
                "    let around = load_heat_at(y - 1, x) + load_heat_at(y + 1, x)\n"
                "               + load_heat_at(y, x - 1) + load_heat_at(y, x + 1);\n"
                "    store_next(index, mix(load_heat(index), around / 4, scalar_rate()));\n"
                "}",
        .inputs = inputs,
        .input_count = 2,
        .outputs = &next,
        .output_count = 1,
    };
    return td_custom(td_context_of(heat), &kernel, NULL);
}

static td_tensor *histogram(td_tensor *values, int64_t bins) {
    td_kernel_desc kernel = {
        .struct_size = sizeof kernel,
        .name = "histogram",
        .wgsl = "@compute @workgroup_size(64)\n"
                "fn main(@builtin(global_invocation_id) id: vec3<u32>) {\n"
                "    if (id.x >= size_values()) { return; }\n"
                "    atomic_add_counts(u32(load_values(id.x) * f32(size_counts())), 1);\n"
                "}",
        .inputs = &(td_kernel_input){"values", values},
        .input_count = 1,
        .outputs = &(td_kernel_output){"counts", TD_U32, TD_OUTPUT_ATOMIC, TD_DIMS(bins)},
        .output_count = 1,
        .grid = TD_DIMS((td_size(values) + 63) / 64),
    };
    return td_custom(td_context_of(values), &kernel, NULL);
}

static bool shows(td_tensor *x, const char *expected) {
    td_error error;
    td_text *text = td_to_string(x, NULL, &error);
    puts(text ? td_text_string(text) : error.message);
    bool is_right = strcmp(td_text_string(text), expected) == 0;
    td_text_destroy(text);
    return is_right;
}

int main(void) {
    td_error error;
    td_context *context = td_context_create(NULL, &error);
    if (!context) return fprintf(stderr, "%s\n", error.message), 1;
    const float values[] = {0, 0, 0, 0, 0.5f, 0};
    td_tensor *plate = td_from_host(context, TD_F32, TD_DIMS(2, 3), values, sizeof values);
    bool ok = shows(fade(plate, td_scalar(context, 1)), "[[0.  0.  0. ]\n [0.  0.5 0. ]]") &&
              shows(diffuse(plate, td_scalar(context, 1)), "[[0.    0.125 0.   ]\n [0.125 0.    0.125]]") &&
              shows(histogram(plate, 4), "[5 0 1 0]");
    td_context_destroy(context);
    return !ok;
}
