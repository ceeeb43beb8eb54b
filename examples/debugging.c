// The code of docs/debugging.md.
#include <stdio.h>
#include <stdlib.h>
#include <treadle.h>

static td_error error;

static void show(td_text *text) {
    puts(text ? td_text_string(text) : error.message);
    if (!text) exit(EXIT_FAILURE);
    td_text_destroy(text);
}

int main(void) {
    td_context *context = td_context_create(NULL, &error);
    if (!context) show(NULL);
    td_tensor *x = td_divide(td_iota(context, TD_F32, TD_DIMS(2, 3)), td_scalar(context, 4));
    show(td_to_string(x, NULL, &error));
    show(td_describe(td_transpose(x), &error));

    td_tensor *y = td_relu(td_matmul(x, td_transpose(x)));
    show(td_graph_dot(&y, 1, &error));
    show(td_graph_wgsl(&y, 1, &error));

    td_profile_begin(context, &error);
    td_eval(&y, 1, &error);
    td_profile *profile = td_profile_end(context, &error);
    show(td_profile_table(profile, &error));
    show(td_profile_trace(profile, &error));
    td_profile_destroy(profile);

    td_context_destroy(context);
    return EXIT_SUCCESS;
}
