// Runs on: host
#include "plan/index.h"

#include "run/engine.h"

static uint32_t seed = 1;

static int64_t draw(int64_t count) {
    seed = seed * 1664525 + 1013904223;
    return (seed >> 8) % count;
}

static int64_t position_in_view(const tdi_view *view, int64_t element) {
    int64_t position = view->offset;
    for (int axis = view->rank - 1; axis >= 0; element /= view->shape[axis--])
        position += element % view->shape[axis] * view->strides[axis];
    return position;
}

static int64_t position_by_index(const tdi_index *index, int64_t coordinate) {
    int64_t position = index->offset;
    for (int i = index->count - 1; i >= 0; coordinate /= index->axes[i--].size)
        position += coordinate % index->axes[i].size * index->axes[i].stride;
    return position;
}

static tdi_view random_view(int64_t longest, int64_t widest) {
    tdi_view view = {.rank = (int32_t)draw(4), .offset = draw(widest)};
    for (int axis = 0; axis < view.rank; axis++) {
        view.shape[axis] = 1 + draw(longest);
        view.strides[axis] = draw(2 * widest) - widest / 2;
    }
    return view;
}

static void a_substitution_that_succeeds_gives_the_positions_of_both_views_in_turn(void **state) {
    (void)state;
    int split = 0;
    for (int round = 0; round < 200000; round++) {
        tdi_view inner = random_view(4, 30), outer = random_view(8, 4);
        if (round % 2) {
            // Runs that wrap around the inner view's axes, forwards or backwards.
            int64_t size = tdi_view_size(&inner), step = 1 + draw(2);
            outer = (tdi_view){
                .rank = 1, .shape = {(size + step - 1) / step}, .strides = {draw(2) ? step : -step}};
            if (outer.strides[0] < 0) outer.offset = size - 1;
        }
        int64_t least, greatest;
        if (!tdi_view_reach(&outer, &least, &greatest) || least < 0 || greatest >= tdi_view_size(&inner))
            continue;
        tdi_index first, second, both;
        tdi_index_of_view(&first, &inner);
        tdi_index_of_view(&second, &outer);
        if (!tdi_index_substitute(&first, 0, &second, &both)) continue;
        split += both.count > second.count;
        for (int64_t element = 0; element < tdi_view_size(&outer); element++)
            assert_int_equal(position_by_index(&both, element),
                             position_in_view(&inner, position_in_view(&outer, element)));
    }
    assert_true(split > 100);
}

static void a_reshape_without_a_copy_keeps_every_position(void **state) {
    (void)state;
    int strided = 0;
    for (int round = 0; round < 200000; round++) {
        tdi_view before = random_view(6, 4), shape = random_view(6, 1), after = before;
        if (tdi_view_size(&before) != tdi_view_size(&shape) ||
            !tdi_view_reshape(&after, shape.rank, shape.shape))
            continue;
        strided += !tdi_view_is_contiguous(&before) && before.rank != after.rank;
        for (int64_t element = 0; element < tdi_view_size(&before); element++)
            assert_int_equal(position_in_view(&after, element), position_in_view(&before, element));
    }
    assert_true(strided > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_substitution_that_succeeds_gives_the_positions_of_both_views_in_turn),
        cmocka_unit_test(a_reshape_without_a_copy_keeps_every_position),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
