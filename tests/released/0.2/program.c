// Written against release 0.2. It must compile and pass, unchanged, against every later one.
#include <stdio.h>
#include <treadle_llm.h>
#include <treadle_onnx.h>

typedef struct {
    td_tensor *weight;
    td_optimizer *optimizer;
} model;

static td_tensor *loss(td_tensor *const *parameters, size_t count, void *user) {
    (void)count, (void)user;
    return td_mse_loss(parameters[0], td_iota(td_context_of(parameters[0]), TD_F32, TD_DIMS(2)),
                       TD_REDUCTION_SUM);
}

static td_status train(td_context *context, void *user, td_error *error) {
    (void)context;
    model *m = user;
    td_tensor *gradient;
    td_value_and_grad(loss, NULL, &m->weight, 1, &gradient);
    return td_optimizer_step(m->optimizer, &gradient, 1, error);
}

#define CHECK(condition) (void)((condition) || printf("line %d\n", __LINE__))

int main(void) {
    td_error error;
    td_context_desc desc = {.struct_size = sizeof desc, .driver = TD_DRIVER_BEST};
    td_context *context = td_context_create(&desc, &error);
    if (!context) return puts(error.message);

    td_optimizer_desc settings = {.struct_size = sizeof settings};
    td_optimizer_defaults(TD_OPTIMIZER_SGD, &settings);
    settings.learning_rate = 0.25;
    model m = {.weight = td_variable(td_zeros(context, TD_F32, TD_DIMS(2)))};
    m.optimizer = td_optimizer_create(&m.weight, 1, &settings, &error);
    td_program *step = td_record(context, train, &m, &error);
    CHECK(step && td_program_run(step, &error) == TD_OK && td_program_run(step, &error) == TD_OK);
    float weight[2] = {0}, median = 0;
    CHECK(td_read(m.weight, weight, sizeof weight, &error) == TD_OK && weight[0] == 0 && weight[1] == 0.75f);
    CHECK(td_read(td_median(m.weight, TD_ALL_AXES, false), &median, sizeof median, &error) == TD_OK);
    CHECK(median == 0.375f);
    CHECK(!td_onnx_load(context, "absent.onnx", &error) && error.status == TD_ERROR_IO);

    td_program_destroy(step);
    td_optimizer_destroy(m.optimizer);
    td_context_destroy(context);
    puts("done");
    return 0;
}
