// treadle convert. One tensor at a time is on the device, so a model of any size converts.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"

#define FILE_TYPE_KEY "general.file_type"
#define QUANTIZATION_KEY "general.quantization_version"

// llama.cpp's numbers for a file that is mostly of one type, and for the present layout of blocks.
static const struct {
    td_dtype dtype;
    uint32_t number;
} file_types[] = {{TD_F32, 0},  {TD_F16, 1},   {TD_Q4_0, 2},  {TD_Q4_1, 3},  {TD_Q8_0, 7}, {TD_Q5_0, 8},
                  {TD_Q5_1, 9}, {TD_Q4_K, 14}, {TD_Q5_K, 16}, {TD_Q6_K, 18}, {TD_BF16, 32}};
static const uint32_t quantization_version = 2;

typedef struct {
    input in;
    td_dtype dtype;
    td_save_desc save;
    td_save_item *items;
    td_metadata *metadata;
} conversion;

static bool is_quantized(td_dtype dtype) { return td_dtype_block(dtype) > 1; }
static bool is_complex(td_dtype dtype) { return dtype == TD_C64 || dtype == TD_C128; }
static bool is_floating(td_dtype dtype) {
    return (dtype >= TD_F16 && dtype <= TD_F64) || is_quantized(dtype);
}

static bool has_file_type(td_dtype dtype) {
    for (size_t i = 0; i < COUNT(file_types); i++)
        if (file_types[i].dtype == dtype) return true;
    return false;
}

static bool is_gguf_model(const conversion *job) {
    return job->save.format == TD_FORMAT_GGUF && td_file_find_metadata(job->in.file, "general.architecture");
}

static bool can_convert(const conversion *job, const td_file_entry *entry) {
    if (is_complex(entry->dtype) && !is_complex(job->dtype)) return false;
    int64_t row = entry->shape.count ? entry->shape.values[entry->shape.count - 1] : 1;
    return row % (int64_t)td_dtype_block(job->dtype) == 0;
}

// Indices and masks would be ruined by a cast. Norms and biases are small and need their precision, and
// llama.cpp insists on float32 for them.
static bool is_weight(const conversion *job, const td_file_entry *entry) {
    if (is_complex(entry->dtype)) return true;
    return is_floating(entry->dtype) && (entry->shape.count >= 2 || job->dtype == TD_F32 ||
                                         !(is_quantized(job->dtype) || is_gguf_model(job)));
}

// Returns how many tensors take the dtype.
static size_t choose_dtypes(conversion *job, bool all) {
    size_t chosen = 0;
    for (size_t i = 0; i < job->in.count; i++) {
        td_file_entry entry = input_entry(&job->in, i);
        bool converts = job->dtype && can_convert(job, &entry) && (all || is_weight(job, &entry));
        job->items[i] =
            (td_save_item){.name = td_file_format(job->in.file) == TD_FORMAT_NPY ? "arr_0" : entry.name,
                           .dtype = converts ? job->dtype : entry.dtype,
                           .shape = entry.shape};
        chosen += converts;
    }
    return chosen;
}

static td_tensor *produce(void *user, td_context *context, size_t index) {
    const conversion *job = user;
    (void)context;
    td_tensor *x = load_input(&job->in, index);
    td_dtype dtype = job->items[index].dtype;
    return td_dtype_of(x) == dtype ? x : is_quantized(dtype) ? td_quantize(x, dtype) : td_astype(x, dtype);
}

static void add_number(conversion *job, const char *key, const uint32_t *value) {
    job->metadata[job->save.metadata_count++] =
        (td_metadata){key, TD_METADATA_NUMBER, TD_U32, false, 1, value};
}

// Keys about the old file's layout or types would be false of the new one.
static void carry_metadata(conversion *job, const td_metadata *old, size_t count) {
    bool keeps_layout = td_file_format(job->in.file) == TD_FORMAT_GGUF && job->save.format == TD_FORMAT_GGUF;
    for (size_t i = 0; i < count; i++) {
        const char *key = old[i].key;
        bool is_stale =
            (!keeps_layout && (strcmp(key, "general.alignment") == 0 || strncmp(key, "split.", 6) == 0)) ||
            ((job->dtype || !keeps_layout) && strcmp(key, FILE_TYPE_KEY) == 0) ||
            (is_quantized(job->dtype) && strcmp(key, QUANTIZATION_KEY) == 0);
        if (!is_stale) job->metadata[job->save.metadata_count++] = old[i];
    }
    if (!is_gguf_model(job)) return;
    for (size_t i = 0; i < COUNT(file_types); i++)
        if (file_types[i].dtype == job->dtype) add_number(job, FILE_TYPE_KEY, &file_types[i].number);
    if (is_quantized(job->dtype)) add_number(job, QUANTIZATION_KEY, &quantization_version);
}

static int convert(conversion *job, bool all) {
    enum { ADDED_KEYS = 2 };
    input *in = &job->in;
    if (job->save.format == TD_FORMAT_NPY && in->count != 1)
        return complain(EXIT_REFUSED, "%s: it has %zu tensors, and npy holds one; choose it with IN:NAME",
                        in->path, in->count);
    size_t keys;
    const td_metadata *metadata = td_file_metadata(in->file, &keys);
    job->save.items = job->items = calloc(in->count + 1, sizeof *job->items);
    job->save.metadata = job->metadata = calloc(keys + ADDED_KEYS, sizeof *job->metadata);
    if (!job->items || !job->metadata) return complain(EXIT_REFUSED, "out of memory");
    if (job->save.format == TD_FORMAT_SAFETENSORS || job->save.format == TD_FORMAT_GGUF)
        carry_metadata(job, metadata, keys);

    size_t chosen = choose_dtypes(job, all);
    if (chosen == 0) chosen = choose_dtypes(job, true);
    if (job->dtype && chosen == 0 && in->count > 0)
        return complain(EXIT_REFUSED, "%s: no tensor can become %s, which needs real values%s", in->path,
                        td_dtype_name(job->dtype),
                        !is_quantized(job->dtype)          ? ""
                        : td_dtype_block(job->dtype) == 32 ? " and a last axis that is a multiple of 32"
                                                           : " and a last axis that is a multiple of 256");
    if (require_loadable(in) != 0) return EXIT_REFUSED;
    job->save.count = in->count;
    job->save.context = in->context;
    td_error error;
    if (td_save_all(&job->save, &error) != TD_OK) return refuse(&error);
    clear_progress();
    if (job->dtype && chosen < in->count)
        printf("%zu of %zu tensors became %s; the others keep their dtypes\n", chosen, in->count,
               td_dtype_name(job->dtype));
    return 0;
}

static int read_options(conversion *job, const arguments *given) {
    const char *dtype = given->options[OPTION_DTYPE], *format = given->options[OPTION_FORMAT];
    td_save_desc *save = &job->save;
    if (dtype && !(job->dtype = td_dtype_from_name(dtype)))
        return refuse_value(given, OPTION_DTYPE, "a dtype such as float16, bfloat16, int32, q8_0 or q4_0");
    if (is_quantized(job->dtype) && !has_file_type(job->dtype))
        return complain(
            EXIT_REFUSED,
            "Treadle reads %s, but quantizes only to q4_0, q4_1, q5_0, q5_1, q8_0, q4_k, q5_k and q6_k",
            td_dtype_name(job->dtype));
    if (!(save->format = td_format_from_name(format ? format : strrchr(save->path, '.'))))
        return format
                   ? refuse_value(given, OPTION_FORMAT, "npy, npz, safetensors or gguf")
                   : complain(EXIT_USAGE,
                              "%s: the name does not end in .npy, .npz, .safetensors or .gguf; give --format",
                              save->path);
    // The library would widen these to float32, which is not what was asked for.
    bool is_numpy = save->format == TD_FORMAT_NPY || save->format == TD_FORMAT_NPZ;
    if ((is_quantized(job->dtype) && save->format != TD_FORMAT_GGUF) || (job->dtype == TD_BF16 && is_numpy))
        return complain(EXIT_REFUSED, "%s: %s cannot hold %s; GGUF can", save->path,
                        td_format_name(save->format), td_dtype_name(job->dtype));
    if (given->options[OPTION_AS_MODEL] && (save->format != TD_FORMAT_GGUF || given->options[OPTION_ALL] ||
                                            save->compress || given->options[OPTION_MAX_INFLATED]))
        return complain(EXIT_USAGE,
                        "--as-model writes GGUF, and excludes --all, --compress and --max-inflated");
    return parse_bytes(given, OPTION_SHARD_SIZE, &save->shard_bytes);
}

int run_convert(const arguments *given) {
    conversion job = {.save = {.struct_size = sizeof job.save,
                               .path = given->operands[1],
                               .produce = produce,
                               .produce_user = &job,
                               .compress = given->options[OPTION_COMPRESS],
                               .progress = show_progress,
                               .progress_user = "converting"}};
    int status = read_options(&job, given);
    if (status == 0 && given->options[OPTION_AS_MODEL])
        return convert_model(given->operands[0], &job.save, job.dtype);
    if (status == 0) status = open_input(&job.in, given, NULL);
    if (status == 0) status = convert(&job, given->options[OPTION_ALL]);
    free(job.items);
    free(job.metadata);
    close_input(&job.in);
    return status;
}
