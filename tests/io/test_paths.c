// Paths are UTF-8 on every system. On Windows this program keeps the user's code page, as most do.
// Runs on: cpu
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/path.h"
#include "treadle_io.h"

static const char path[] = "größe-模型-🧵.npy";
static const float values[] = {1, 2, 3};

static void assert_has_values(td_tensor *x) {
    float got[3];
    assert_int_equal(td_read(x, got, sizeof got, NULL), TD_OK);
    assert_memory_equal(got, values, sizeof values);
}

static int remove_file(void) {
#ifdef _WIN32
    return _wremove(L"größe-模型-🧵.npy");
#else
    return remove(path);
#endif
}

static void a_unicode_name_is_saved_and_loaded(void **state) {
    (void)state;
    enum { NPY_HEADER_BYTES = 128 };
    td_context *context = td_context_create(NULL, NULL);
    assert_int_equal(td_save(path, td_from_host(context, TD_F32, TD_DIMS(3), values, sizeof values), NULL),
                     TD_OK);
    assert_int_equal(tdi_kind_of_path(path), TDI_PATH_FILE);
    assert_has_values(td_load(context, path, NULL));
    assert_has_values(td_from_file(context, TD_F32, TD_DIMS(3), path, NPY_HEADER_BYTES));
    td_context_destroy(context);
    assert_int_equal(remove_file(), 0);
    assert_int_equal(tdi_kind_of_path(path), TDI_PATH_ABSENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_unicode_name_is_saved_and_loaded)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
