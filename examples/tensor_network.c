// Contracts a tensor network in complex128: the overlap of two matrix product states of 30 spins. Either
// state has 2^30 amplitudes, but in the order that einsum finds no step has more than a few hundred.
#include <math.h>
#include <stdio.h>
#include <treadle.h>

enum { SITES = 30, BOND = 6, SPIN = 2, STATES = 2 };

// Axes: the bond to the left, the spin, and the bond to the right. The ends have bonds of length 1.
static td_tensor *site_tensor(td_context *context, int state, int site) {
    td_dims shape = TD_DIMS(site == 0 ? 1 : BOND, SPIN, site == SITES - 1 ? 1 : BOND);
    double values[BOND * SPIN * BOND][2];
    size_t count = (size_t)(shape.values[0] * SPIN * shape.values[2]);
    for (size_t i = 0; i < count; i++) {
        double phase = (double)(i * i) * 0.37 + site + 0.05 * state * (double)(i % 5);
        values[i][0] = cos(phase) / sqrt(BOND * SPIN);
        values[i][1] = sin(phase) / sqrt(BOND * SPIN);
    }
    return td_from_host(context, TD_C128, shape, values, count * sizeof values[0]);
}

// The spins have the labels 0 to SITES - 1, which the states share, and each state's bonds have their own.
static td_tensor *overlap(td_context *context) {
    td_tensor *tensors[STATES * SITES];
    td_dims labels[STATES * SITES];
    for (int i = 0; i < STATES * SITES; i++) {
        int state = i / SITES, site = i % SITES, left = SITES + state * (SITES + 1) + site;
        td_tensor *tensor = site_tensor(context, state, site);
        tensors[i] = state == 0 ? td_conj(tensor) : tensor;
        labels[i] = TD_DIMS(left, site, left + 1);
    }
    return td_einsum_labels(tensors, STATES * SITES, labels, TD_NO_DIMS);
}

int main(void) {
    td_error error;
    double result[2];
    td_context *context = td_context_create(NULL, &error);
    bool ok = context && td_read(overlap(context), result, sizeof result, &error) == TD_OK;
    if (ok)
        printf("overlap = %.17g%+.17gj\n", result[0], result[1]);
    else
        fprintf(stderr, "%s\n", error.message);
    td_context_destroy(context);
    return ok ? 0 : 1;
}
