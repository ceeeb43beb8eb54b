#include "session.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_TEXT_FILE = 64 << 20, PATH_SIZE = 4096, WARM_TOKENS = 2 };

td_status fail(td_error *error, td_status status, const char *format, ...) {
    *error = (td_error){.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return status;
}

void complain(const td_error *error, const char *hint) {
    char line[2 * sizeof error->message];
    fprintf(stderr, "treadle-llm: %s%s\n",
            td_escape(line, sizeof line, error->message, strlen(error->message)), hint);
}

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

char *read_text_file(const char *path, size_t *size, td_error *error) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    // Pages that the text does not reach are never touched.
    char *text = file ? calloc(MAX_TEXT_FILE + 2, 1) : NULL;
    *size = text ? fread(text, 1, MAX_TEXT_FILE + 1, file) : 0;
    if (!text || ferror(file))
        fail(error, TD_ERROR_IO, "%s: %s", path, strerror(errno));
    else if (*size > MAX_TEXT_FILE)
        fail(error, TD_ERROR_LIMIT, "%s: the file is over the limit of 64 MiB", path);
    else if (strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0)
        fail(error, TD_ERROR_FORMAT, "%s: the file is UTF-16; save it as UTF-8", path);
    else if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        memmove(text, text + 3, (*size -= 3) + 1);
    if (file && file != stdin) fclose(file);
    if (!error->status) return text;
    free(text);
    return NULL;
}

// One line of standard error, which is written again whenever its figure changes.
typedef struct {
    bool is_download;
    int percent;
} progress_line;

static bool show_progress(void *user, const char *name, uint64_t done, uint64_t total) {
    progress_line *line = user;
    int percent = total ? (int)(100 * (double)done / (double)total) : line->percent;
    if (percent == line->percent) return true;
    line->percent = percent;
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r\033[K%s%s %d%% of %.0f MB", line->is_download ? "downloading " : "loading",
                line->is_download ? name : "", percent, (double)total / 1e6);
    else if (line->is_download && percent % 25 == 0 && total > 1e7)
        fprintf(stderr, "downloading %s %d%% of %.0f MB\n", name, percent, (double)total / 1e6);
    return true;
}

static void clear_progress(const progress_line *line) {
    if (line->percent >= 0 && isatty(STDERR_FILENO)) fputs("\r\033[K", stderr);
}

td_status open_model(session *self) {
    char path[PATH_SIZE];
    progress_line line = {true, -1};
    td_llm_fetch(self->options.model, path, sizeof path, self->options.quiet ? NULL : show_progress, &line,
                 &self->error);
    clear_progress(&line);
    if (self->error.status || !(self->model = td_llm_open(path, &self->error))) return self->error.status;
    if (self->options.download) puts(path);
    self->info.struct_size = sizeof self->info;
    td_llm_describe(self->model, &self->info);
    return TD_OK;
}

td_status load_model(session *self, int32_t context) {
    const options *chosen = &self->options;
    if (context > self->info.context)
        return fail(&self->error, TD_ERROR_LIMIT, "--context is %d, but the model's context is %d", context,
                    self->info.context);
    double start = seconds_now();
    td_context_desc desc = {.struct_size = sizeof desc,
                            .driver = TD_DRIVER_BEST,
                            .flags = (chosen->int8 ? TD_CONTEXT_INT8_MATMUL : 0) |
                                     (chosen->f16 ? TD_CONTEXT_F16_MATMUL : 0)};
    if (!(self->context = td_context_create(&desc, &self->error))) return self->error.status;
    progress_line line = {false, -1};
    td_llm_load(self->model, self->context, chosen->quiet ? NULL : show_progress, &line, &self->error);
    clear_progress(&line);
    td_llm_conversation_desc settings = {sizeof settings, context,
                                         .cache_dtype = td_dtype_from_name(chosen->cache)};
    if (self->error.status ||
        !(self->conversation = td_llm_conversation_create(self->model, &settings, &self->error)))
        return self->error.status;
    td_llm_describe(self->model, &self->info);
    if (chosen->quiet) return TD_OK;
    td_device_info device = {.struct_size = sizeof device};
    td_context_info(self->context, &device);
    fprintf(stderr, "loaded %.0f MB in %.1f s on %s\n", (double)self->info.weight_bytes / 1e6,
            seconds_now() - start, device.name);
    if (device.fallback_reason[0]) fprintf(stderr, "no GPU is in use: %s\n", device.fallback_reason);
    return TD_OK;
}

td_status flush_output(td_error *error) {
    if (fflush(stdout) == 0) return TD_OK;
    return fail(error, TD_ERROR_IO, "writing to standard output failed: %s", strerror(errno));
}

td_status print_tokens(session *self, const td_llm_prompt *prompt) {
    const int32_t *tokens;
    size_t count;
    if (td_llm_encode(self->model, prompt, &tokens, &count, &self->error)) return self->error.status;
    for (size_t i = 0; i < count; i++) printf("%s%d", i ? " " : "", tokens[i]);
    putchar('\n');
    return TD_OK;
}

static td_stats stats_of(const session *self) {
    td_stats stats = {.struct_size = sizeof stats};
    td_context_stats(self->context, &stats);
    return stats;
}

static td_llm_usage usage_of(const session *self) {
    td_llm_usage usage = {.struct_size = sizeof usage};
    td_llm_conversation_usage(self->conversation, &usage);
    return usage;
}

void report_stats(const session *self) {
    td_stats now = stats_of(self);
    td_llm_usage usage = usage_of(self);
    if (usage.reply_tokens > WARM_TOKENS && usage.steps > self->warm_steps)
        fprintf(stderr,
                "after token %d: %" PRIu64 " kernels compiled, %" PRIu64 " buffers created, %" PRIu64
                " dispatches a step\n",
                WARM_TOKENS, now.kernels_compiled - self->warm.kernels_compiled,
                now.buffers_created - self->warm.buffers_created,
                (now.dispatches - self->warm.dispatches) / (usage.steps - self->warm_steps));
    fprintf(stderr,
            "bytes: %" PRIu64 " of weights, %" PRIu64 " of cache, %" PRIu64 " held, %" PRIu64 " at peak\n",
            self->info.weight_bytes, usage.cache_bytes, now.bytes_live + now.bytes_pooled, now.bytes_peak);
}

static void report_speed(const session *self, const td_llm_options *options, double start,
                         double first_token) {
    td_llm_usage usage = usage_of(self);
    fprintf(stderr, "prompt: %d tokens in %.2f s", usage.prompt_tokens, first_token - start);
    if (usage.reused_tokens) fprintf(stderr, ", %d of them cached", usage.reused_tokens);
    if (usage.reply_tokens > 1)
        fprintf(stderr, "; wrote %d tokens at %.1f tokens/s", usage.reply_tokens,
                (usage.reply_tokens - 1) / (seconds_now() - first_token));
    if (options->temperature > 0) fprintf(stderr, "; seed %" PRIu64, options->seed);
    fputc('\n', stderr);
}

bool append_text(text_copy *copy, const char *text, size_t size) {
    char *grown = realloc(copy->text, copy->size + size + 1);
    if (!grown) return false;
    memcpy(grown + copy->size, text, size);
    *copy = (text_copy){grown, copy->size + size};
    grown[copy->size] = 0;
    return true;
}

// A model's text could hold a terminal's commands.
static void show_text(const char *text, size_t size) {
    bool is_terminal = isatty(STDOUT_FILENO);
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (is_terminal && byte < ' ' && byte != '\n' && byte != '\t' && byte != '\r')
            printf("\\x%02x", byte);
        else
            putchar(byte);
    }
}

static volatile sig_atomic_t is_interrupted;
static void on_interrupt(int number) { is_interrupted = number; }

// Gives the time of the first token.
static double stream_pieces(session *self, td_llm_piece *piece, text_copy *copy) {
    double first_token = 0;
    for (int count = 1;
         !piece->finish && !is_interrupted && !td_llm_next(self->conversation, piece, &self->error);
         count++) {
        if (count == 1) first_token = seconds_now();
        // The prompt's passes are over, and steps need none of their buffers.
        if (count == 1) td_context_trim(self->context, 0);
        if (count == WARM_TOKENS) {
            self->warm = stats_of(self);
            self->warm_steps = usage_of(self).steps;
        }
        show_text(piece->text, piece->size);
        if (copy && !append_text(copy, piece->text, piece->size))
            fail(&self->error, TD_ERROR_MEMORY, "out of memory");
        if (self->error.status || flush_output(&self->error)) break;
    }
    return first_token;
}

td_status write_reply(session *self, const td_llm_prompt *prompt, int32_t tokens, text_copy *copy,
                      bool is_interruptible) {
    const options *chosen = &self->options;
    td_llm_options options = options_for_reply(chosen, self->model);
    options.tokens = tokens;
    options.seed =
        (uint64_t)(chosen->seed >= 0 ? chosen->seed
                                     : (int64_t)fmod(seconds_now() * 1e9 + (double)time(NULL), 1e9));
    double start = seconds_now();
    if (td_llm_start(self->conversation, prompt, &options, &self->error)) return self->error.status;
    is_interrupted = 0;
    if (is_interruptible) signal(SIGINT, on_interrupt);
    td_llm_piece piece = {.struct_size = sizeof piece};
    double first_token = stream_pieces(self, &piece, copy);
    if (is_interruptible) signal(SIGINT, SIG_DFL);
    if (self->error.status) return self->error.status;

    // A terminal and a chat need their line ended; a pipe gets exactly the continuation.
    bool ends_line = isatty(STDOUT_FILENO) || chosen->chat;
    if (ends_line) putchar('\n');
    if (flush_output(&self->error)) return self->error.status;
    if (!ends_line && !chosen->quiet) fputc('\n', stderr);
    if (piece.finish == TD_LLM_FINISH_CONTEXT)
        fputs("treadle-llm: the context is full, so the reply is cut short\n", stderr);
    if (!chosen->quiet && first_token) report_speed(self, &options, start, first_token);
    if (chosen->stats) report_stats(self);
    return TD_OK;
}
