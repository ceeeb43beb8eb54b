// Runs on: host
// Links: treadle_llm_model treadle_static
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "llm/model/generate.h"

enum { TOKENS = 5, DRAWS = 20000 };

// Draws from the probabilities 0.1, 0.4, 0.05, 0.25 and 0.2, and compares with weights of any sum.
static void expect_shares(td_llm_options options, const double weights[TOKENS]) {
    const float logits[TOKENS] = {logf(0.1f), logf(0.4f), logf(0.05f), logf(0.25f), logf(0.2f)};
    int counts[TOKENS] = {0};
    for (int i = 0; i < DRAWS; i++) counts[tdi_llm_sample(&options, logits, TOKENS)]++;
    double total = 0;
    for (int i = 0; i < TOKENS; i++) total += weights[i];
    for (int i = 0; i < TOKENS; i++) {
        double share = weights[i] / total, deviation = sqrt(DRAWS * share * (1 - share));
        assert_true(fabs(counts[i] - DRAWS * share) <= 4 * deviation);
    }
}

static void temperature_raises_probabilities_to_a_power(void **state) {
    (void)state;
    expect_shares((td_llm_options){.temperature = 1}, (double[]){10, 40, 5, 25, 20});
    expect_shares((td_llm_options){.temperature = 0.5}, (double[]){100, 1600, 25, 625, 400});
    expect_shares((td_llm_options){.temperature = 0}, (double[]){0, 1, 0, 0, 0});
}

static void top_k_keeps_the_likeliest(void **state) {
    (void)state;
    expect_shares((td_llm_options){.temperature = 1, .top_k = 2}, (double[]){0, 40, 0, 25, 0});
    expect_shares((td_llm_options){.temperature = 1, .top_k = 99}, (double[]){10, 40, 5, 25, 20});
}

static void top_p_keeps_the_fewest_that_reach_it_after_top_k(void **state) {
    (void)state;
    expect_shares((td_llm_options){.temperature = 1, .top_p = 0.7}, (double[]){0, 40, 0, 25, 20});
    expect_shares((td_llm_options){.temperature = 1, .top_p = 0.7, .top_k = 3}, (double[]){0, 40, 0, 25, 0});
    expect_shares((td_llm_options){.temperature = 1, .top_p = 1e-9}, (double[]){0, 1, 0, 0, 0});
}

static void min_p_keeps_those_near_the_likeliest_after_the_temperature(void **state) {
    (void)state;
    expect_shares((td_llm_options){.temperature = 1, .min_p = 0.45}, (double[]){0, 40, 0, 25, 20});
    expect_shares((td_llm_options){.temperature = 0.5, .min_p = 0.3}, (double[]){0, 1600, 0, 625, 0});
}

static void a_token_of_probability_zero_is_never_drawn(void **state) {
    (void)state;
    td_llm_options options = {.temperature = 100};
    for (int i = 0; i < 100; i++)
        assert_int_equal(tdi_llm_sample(&options, (float[]){-INFINITY, 0, -INFINITY}, 3), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(temperature_raises_probabilities_to_a_power),
        cmocka_unit_test(top_k_keeps_the_likeliest),
        cmocka_unit_test(top_p_keeps_the_fewest_that_reach_it_after_top_k),
        cmocka_unit_test(min_p_keeps_those_near_the_likeliest_after_the_temperature),
        cmocka_unit_test(a_token_of_probability_zero_is_never_drawn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
