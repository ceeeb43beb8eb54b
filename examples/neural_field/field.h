// A neural field: a small network from a place in a picture to the colour there.
#pragma once

#include <treadle.h>

enum { FIELD_WEIGHTS = 6 };

typedef struct {
    td_tensor *picture;  ///< (pixels, 3), from 0 to 1.
    td_tensor *features; ///< Of each pixel's place.
    td_tensor *weights[FIELD_WEIGHTS], *loss;
    td_optimizer *optimizer;
} field;

/// For a float32 picture of shape (height, width, 3).
td_status field_create(field *f, td_tensor *picture, td_error *error);

/// One training step, on a random batch of pixels. It reads nothing back, so it can be recorded.
td_status field_train(field *f, td_error *error);

/// What the network makes of every pixel, as (pixels, 3).
td_tensor *field_colours(const field *f);
