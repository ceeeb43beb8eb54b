#include "field.h"

#include <math.h>

enum { FEATURES = 32, HIDDEN = 64, BATCH = 1024, SEED = 1 };

static td_tensor *normal(td_context *context, int64_t draw, td_dims shape, double deviation) {
    return td_multiply(td_random_normal(SEED, td_scalar_int(context, draw), TD_F32, shape),
                       td_scalar(context, deviation));
}

// Waves of random directions and lengths let a small network follow fine detail.
static td_tensor *wave_features(td_context *context, int64_t height, int64_t width) {
    td_tensor *rows =
        td_divide(td_iota(context, TD_F32, TD_DIMS(height, 1, 1)), td_scalar(context, (double)height));
    td_tensor *columns =
        td_divide(td_iota(context, TD_F32, TD_DIMS(width, 1)), td_scalar(context, (double)width));
    td_tensor *waves = normal(context, -1, TD_DIMS(3, FEATURES), 15);
    td_tensor *phases =
        td_add(td_multiply(rows, td_select(waves, 0, 0)), td_multiply(columns, td_select(waves, 0, 1)));
    return td_reshape(td_sin(td_add(phases, td_select(waves, 0, 2))), TD_DIMS(-1, FEATURES));
}

td_status field_create(field *f, td_tensor *picture, td_error *error) {
    static const int64_t widths[] = {FEATURES, HIDDEN, HIDDEN, 3};
    td_context *context = td_context_of(picture);
    f->picture = td_reshape(picture, TD_DIMS(-1, 3));
    f->features = wave_features(context, td_dim(picture, 0), td_dim(picture, 1));
    f->loss = td_variable(td_zeros(context, TD_F32, TD_NO_DIMS));
    for (int64_t layer = 0; layer < FIELD_WEIGHTS / 2; layer++) {
        int64_t inputs = widths[layer], outputs = widths[layer + 1];
        f->weights[2 * layer] =
            td_variable(normal(context, -2 - layer, TD_DIMS(outputs, inputs), sqrt(2.0 / (double)inputs)));
        f->weights[2 * layer + 1] = td_variable(td_zeros(context, TD_F32, TD_DIMS(outputs)));
    }
    td_optimizer_desc desc = {.struct_size = sizeof desc};
    td_optimizer_defaults(TD_OPTIMIZER_ADAMW, &desc);
    desc.learning_rate = 0.01;
    f->optimizer = td_optimizer_create(f->weights, FIELD_WEIGHTS, &desc, error);
    return f->optimizer ? TD_OK : error->status;
}

static td_tensor *colours(td_tensor *const *weights, td_tensor *x) {
    x = td_relu(td_linear(x, weights[0], weights[1]));
    x = td_relu(td_linear(x, weights[2], weights[3]));
    return td_sigmoid(td_linear(x, weights[4], weights[5]));
}

td_tensor *field_colours(const field *f) { return colours(f->weights, f->features); }

static td_tensor *batch_loss(td_tensor *const *weights, size_t count, void *user) {
    const field *f = user;
    (void)count;
    // The optimizer counts the steps on the device, so each run of a program draws another batch.
    td_tensor *pixels = td_random_integers(SEED, td_optimizer_state(f->optimizer, "step"), TD_I32,
                                           TD_DIMS(BATCH), 0, td_dim(f->picture, 0));
    return td_mse_loss(colours(weights, td_take(f->features, pixels, 0)), td_take(f->picture, pixels, 0),
                       TD_REDUCTION_MEAN);
}

td_status field_train(field *f, td_error *error) {
    td_tensor *gradients[FIELD_WEIGHTS];
    td_status status =
        td_assign(f->loss, td_value_and_grad(batch_loss, f, f->weights, FIELD_WEIGHTS, gradients), error);
    return status == TD_OK ? td_optimizer_step(f->optimizer, gradients, FIELD_WEIGHTS, error) : status;
}
