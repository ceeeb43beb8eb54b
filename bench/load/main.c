// Compares loading a cached file with uploading the same tensors from memory. Prints JSON.
// Usage: treadle-load-bench FILE.safetensors [TENSORS [MIB_EACH]]. It writes FILE and removes it.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "treadle_io.h"

enum { RUNS = 5, MOST_TENSORS = 1024 };

typedef struct {
    td_context *context;
    const char *path;
    size_t count, size;
    unsigned char *bytes;
    td_tensor *tensors[MOST_TENSORS];
} model;

static void require(bool succeeded, const td_error *error) {
    if (succeeded) return;
    fprintf(stderr, "treadle-load-bench: %s\n", error->message);
    exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void upload(model *weights) {
    for (size_t i = 0; i < weights->count; i++)
        weights->tensors[i] = td_from_host(weights->context, TD_U8, TD_DIMS((int64_t)weights->size),
                                           weights->bytes + i * weights->size, weights->size);
}

static void load(model *weights, uint32_t threads) {
    td_error error;
    td_file *file =
        td_file_open_from(&(td_file_desc){sizeof(td_file_desc), weights->path, .threads = threads}, &error);
    require(file && td_file_load_all(file, weights->context, weights->tensors, &error) == TD_OK, &error);
    td_file_close(file);
}

static void save(model *weights) {
    static char names[MOST_TENSORS][24];
    static td_save_item items[MOST_TENSORS];
    td_error error;
    td_scope scope = td_scope_begin(weights->context);
    upload(weights);
    for (size_t i = 0; i < weights->count; i++) {
        snprintf(names[i], sizeof names[i], "%zu", i);
        items[i] = (td_save_item){.name = names[i], .tensor = weights->tensors[i]};
    }
    td_save_desc desc = {sizeof desc, weights->path, .items = items, .count = weights->count};
    require(td_save_all(&desc, &error) == TD_OK, &error);
    td_scope_end(scope, NULL);
}

typedef enum { UPLOAD, LOAD, LOAD_ON_ONE_THREAD, WAYS } way;

static double gigabytes_per_second(model *weights, way how) {
    td_error error;
    td_scope scope = td_scope_begin(weights->context);
    double start = now();
    if (how == UPLOAD)
        upload(weights);
    else
        load(weights, how == LOAD_ON_ONE_THREAD);
    require(td_eval(weights->tensors, weights->count, &error) == TD_OK &&
                td_synchronize(weights->context, &error) == TD_OK,
            &error);
    double seconds = now() - start;
    td_scope_end(scope, NULL);
    return 1e-9 * (double)(weights->count * weights->size) / seconds;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **words) {
    static model weights;
    weights.count = count > 2 ? strtoul(words[2], NULL, 10) : 64;
    weights.size = (count > 3 ? strtoul(words[3], NULL, 10) : 16) << 20;
    require(count > 1 && weights.count >= 1 && weights.count <= MOST_TENSORS && weights.size > 0,
            &(td_error){.message = "usage: FILE.safetensors [TENSORS [MIB_EACH]]"});
    td_error error = {.message = "out of memory"};
    weights.path = words[1];
    weights.bytes = calloc(weights.count, weights.size);
    require(weights.bytes && (weights.context = td_context_create(NULL, &error)), &error);
    for (size_t i = 0; i < weights.count * weights.size; i += 64) weights.bytes[i] = (unsigned char)(i >> 6);
    save(&weights);

    double rates[WAYS][RUNS];
    for (int run = 0; run < RUNS; run++)
        for (way how = UPLOAD; how < WAYS; how++) rates[how][run] = gigabytes_per_second(&weights, how);
    for (way how = UPLOAD; how < WAYS; how++) qsort(rates[how], RUNS, sizeof(double), compare);
    printf("{\"upload_gb_per_second\": %.2f, \"load_gb_per_second\": %.2f, "
           "\"load_on_one_thread_gb_per_second\": %.2f, "
           "\"load_over_upload\": %.2f}\n",
           rates[UPLOAD][RUNS / 2], rates[LOAD][RUNS / 2], rates[LOAD_ON_ONE_THREAD][RUNS / 2],
           rates[LOAD][RUNS / 2] / rates[UPLOAD][RUNS / 2]);
    remove(weights.path);
    td_context_destroy(weights.context);
    free(weights.bytes);
    return 0;
}
