// Profiles: taking one, and writing it as a table or a trace.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "run/context.h"
#include "run/text.h"

struct td_profile {
    td_allocator allocator;
    bool on_device;
    uint64_t dropped;
    size_t count;
    tdi_profile_event events[];
};

typedef struct {
    td_allocator allocator;
    td_profile_callback callback;
    void *user;
} request;

td_status td_profile_begin(td_context *context, td_error *error) {
    TDI_TRY(tdi_context_check(context, "profile_begin", true, error));
    TDI_TRY(td_flush(context, error));
    return tdi_gpu_profile_begin(context->graph.gpu, error);
}

static void deliver(void *user, const tdi_profile_result *result, const td_error *error) {
    request asked = *(request *)user;
    const td_allocator *allocator = &asked.allocator;
    tdi_free(allocator, user);
    td_error cause;
    size_t bytes = error ? 0 : result->count * sizeof(tdi_profile_event);
    td_profile *profile = error ? NULL : tdi_alloc(allocator, sizeof *profile + bytes);
    if (profile) {
        *profile = (td_profile){*allocator, result->on_device, result->dropped, result->count};
        if (bytes) memcpy(profile->events, result->events, bytes);
    } else if (!error) {
        tdi_fail_memory(&cause, "profile_end");
        error = &cause;
    }
    asked.callback(asked.user, profile, error);
}

td_status td_profile_end_async(td_context *context, td_profile_callback callback, void *user,
                               td_error *error) {
    TDI_TRY(tdi_context_check(context, "profile_end", true, error));
    if (!callback) return tdi_fail(error, TD_ERROR_ARGUMENT, "profile_end: the callback is NULL");
    TDI_TRY(td_flush(context, error));
    request *asked = tdi_alloc(&context->allocator, sizeof *asked);
    if (!asked) return tdi_fail_memory(error, "profile_end");
    *asked = (request){context->allocator, callback, user};
    td_status status = tdi_gpu_profile_end(context->graph.gpu, deliver, asked, error);
    if (status != TD_OK) tdi_free(&context->allocator, asked);
    return status;
}

typedef struct {
    td_profile *profile;
    td_error *error;
} answer;

static void keep_answer(void *user, td_profile *profile, const td_error *error) {
    answer *into = user;
    into->profile = profile;
    if (error) tdi_pass(into->error, error);
}

td_profile *td_profile_end(td_context *context, td_error *error) {
    if (tdi_context_check(context, "profile_end", true, error) != TD_OK) return NULL;
    if (!tdi_gpu_can_wait(context->graph.gpu))
        return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                        "profile_end: nothing can wait here; use the async form"),
               NULL;
    answer got = {NULL, error};
    if (td_profile_end_async(context, keep_answer, &got, error) == TD_OK)
        tdi_gpu_wait(context->graph.gpu, NULL);
    return got.profile;
}

size_t td_profile_count(const td_profile *profile) { return profile ? profile->count : 0; }

bool td_profile_get(const td_profile *profile, size_t index, td_profile_entry *entry) {
    if (index >= td_profile_count(profile)) return false;
    const tdi_profile_event *event = &profile->events[index];
    td_profile_entry full = {.start = event->start * 1e-9, .duration = event->duration * 1e-9};
    memcpy(full.name, event->name, sizeof full.name);
    memcpy(full.grid, event->grid, sizeof full.grid);
    tdi_write_descriptor(entry, &full, sizeof full);
    return true;
}

void td_profile_destroy(td_profile *profile) {
    if (!profile) return;
    td_allocator allocator = profile->allocator;
    tdi_free(&allocator, profile);
}

// By way of integers, since the locale may spell a decimal point as a comma.
static void print_thousandths(tdi_text *text, int width, double thousandths) {
    uint64_t whole = (uint64_t)(thousandths + 0.5);
    tdi_print(text, "%*" PRIu64 ".%03u", width > 4 ? width - 4 : 0, whole / 1000, (unsigned)(whole % 1000));
}

typedef struct {
    const tdi_profile_event *first;
    size_t calls;
    double total;
} row;

static int by_kernel(const void *a, const void *b) {
    const tdi_profile_event *left = ((const row *)a)->first, *right = ((const row *)b)->first;
    int order = strcmp(left->name, right->name);
    return order ? order : memcmp(left->grid, right->grid, sizeof left->grid);
}

static int by_cost(const void *a, const void *b) {
    double left = ((const row *)a)->total, right = ((const row *)b)->total;
    return left > right ? -1 : left < right ? 1 : by_kernel(a, b);
}

static size_t add_up(const td_profile *profile, row *rows) {
    for (size_t i = 0; i < profile->count; i++)
        rows[i] = (row){&profile->events[i], 1, profile->events[i].duration};
    qsort(rows, profile->count, sizeof *rows, by_kernel);
    size_t count = 0;
    for (size_t i = 0; i < profile->count; i++) {
        if (count && by_kernel(&rows[count - 1], &rows[i]) == 0) {
            rows[count - 1].calls++;
            rows[count - 1].total += rows[i].total;
        } else {
            rows[count++] = rows[i];
        }
    }
    qsort(rows, count, sizeof *rows, by_cost);
    return count;
}

td_text *td_profile_table(const td_profile *profile, td_error *error) {
    if (!profile) return tdi_fail(error, TD_ERROR_ARGUMENT, "profile_table: the profile is NULL"), NULL;
    row *rows = tdi_alloc(&profile->allocator, profile->count * sizeof *rows);
    if (!rows) return tdi_fail_memory(error, "profile_table"), NULL;
    size_t count = add_up(profile, rows);
    double total = 0;
    for (size_t i = 0; i < count; i++) total += rows[i].total;

    tdi_text text = {.allocator = &profile->allocator};
    tdi_print(&text, "%5s %13s %7s %12s  %s\n", "share", "total us", "calls", "mean us",
              "kernel (workgroups)");
    for (const row *at = rows; at < rows + count; at++) {
        const uint32_t *grid = at->first->grid;
        tdi_print(&text, "%4d%% ", total > 0 ? (int)(100 * at->total / total + 0.5) : 0);
        print_thousandths(&text, 13, at->total);
        tdi_print(&text, " %7zu ", at->calls);
        print_thousandths(&text, 12, at->total / (double)at->calls);
        tdi_print(&text, "  %s (%u, %u, %u)\n", at->first->name, grid[0], grid[1], grid[2]);
    }
    tdi_print(&text, "%6s", "");
    print_thousandths(&text, 13, total);
    tdi_print(&text, " %7zu %12s  in all, by the %s clock", profile->count, "",
              profile->on_device ? "device's" : "host's");
    if (profile->dropped) tdi_print(&text, "; %" PRIu64 " more were not timed", profile->dropped);
    tdi_append(&text, "\n", 1);
    tdi_free(&profile->allocator, rows);
    return tdi_text_finish(&text, TD_OK, "profile_table", error);
}

td_text *td_profile_trace(const td_profile *profile, td_error *error) {
    if (!profile) return tdi_fail(error, TD_ERROR_ARGUMENT, "profile_trace: the profile is NULL"), NULL;
    tdi_text text = {.allocator = &profile->allocator};
    tdi_print(&text, "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [");
    for (size_t i = 0; i < profile->count; i++) {
        const tdi_profile_event *event = &profile->events[i];
        tdi_print(&text, "%s\n{\"ph\": \"X\", \"pid\": 1, \"tid\": 1, \"name\": \"", i ? "," : "");
        tdi_append_escaped(&text, event->name);
        tdi_print(&text, "\", \"ts\": ");
        print_thousandths(&text, 0, event->start);
        tdi_print(&text, ", \"dur\": ");
        print_thousandths(&text, 0, event->duration);
        tdi_print(&text, ", \"args\": {\"workgroups\": [%u, %u, %u]}}", event->grid[0], event->grid[1],
                  event->grid[2]);
    }
    tdi_print(&text, "\n]}\n");
    return tdi_text_finish(&text, TD_OK, "profile_trace", error);
}
