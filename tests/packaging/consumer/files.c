#include <stdio.h>
#include <treadle_io.h>
#include <webgpu/webgpu.h> // core.c has the other spelling.

int main(void) {
    td_context *context = td_context_create(NULL, NULL);
    if (!context) return 1;
    td_save("saved.npz", td_iota(context, TD_F32, TD_DIMS(10)), NULL);
    float sum = 0;
    td_read(td_sum(td_load(context, "saved.npz", NULL), TD_ALL_AXES, false), &sum, sizeof sum, NULL);
    printf("%g\n", sum);
    td_context_destroy(context);
    return 0;
}
