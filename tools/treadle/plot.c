// treadle plot
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "charts.h"

enum {
    DEFAULT_WIDTH = 900,
    DEFAULT_HEIGHT = 600,
    LEAST_WIDTH = 320,
    LEAST_HEIGHT = 240,
    LONGEST_SIDE = 4096
};
enum {
    MARGIN_LEFT = 100,
    MARGIN_RIGHT = 44,
    MARGIN_TOP = 76,
    MARGIN_BOTTOM = 56,
    TITLE_Y = 18,
    SUBTITLE_Y = 39
};
enum { DEFAULT_BINS = 64 };

typedef td_status (*painter)(chart *plot, td_error *error);

static const struct {
    const char *name;
    painter draw;
} kinds[] = {{"heatmap", draw_heat_map}, {"line", draw_line_chart}, {"histogram", draw_histogram}};

// Reads two numbers with `separator` between them, or one if that is zero.
static bool parse_numbers(const char *text, char separator, double *numbers) {
    char *end;
    numbers[0] = strtod(text, &end);
    if (end == text || *end != separator || !isfinite(numbers[0])) return false;
    return !separator || parse_numbers(end + 1, '\0', numbers + 1);
}

static bool is_whole_between(double value, int low, int high) {
    return value >= low && value <= high && value == floor(value);
}

static int read_options(chart *plot, painter *draw, const arguments *given) {
    const char *const *options = given->options;
    const char *extension = strrchr(options[OPTION_OUTPUT], '.');
    double size[] = {DEFAULT_WIDTH, DEFAULT_HEIGHT}, range[] = {0, 1}, bins[] = {DEFAULT_BINS};
    if (!extension || strcasecmp(extension, ".png") != 0)
        return refuse_value(given, OPTION_OUTPUT, "a name that ends in .png");
    for (size_t i = 0; options[OPTION_KIND] && i < COUNT(kinds); i++)
        if (strcmp(options[OPTION_KIND], kinds[i].name) == 0) *draw = kinds[i].draw;
    if (options[OPTION_KIND] && !*draw) return refuse_value(given, OPTION_KIND, "heatmap, line or histogram");
    if ((options[OPTION_SIZE] && !parse_numbers(options[OPTION_SIZE], 'x', size)) ||
        !is_whole_between(size[0], LEAST_WIDTH, LONGEST_SIDE) ||
        !is_whole_between(size[1], LEAST_HEIGHT, LONGEST_SIDE))
        return refuse_value(given, OPTION_SIZE, "a size from 320x240 to 4096x4096");
    if ((options[OPTION_RANGE] && !parse_numbers(options[OPTION_RANGE], ',', range)) || range[0] >= range[1])
        return refuse_value(given, OPTION_RANGE, "two rising numbers such as -1,1");
    if ((options[OPTION_BINS] && !parse_numbers(options[OPTION_BINS], '\0', bins)) ||
        !is_whole_between(bins[0], 1, LONGEST_SIDE))
        return refuse_value(given, OPTION_BINS, "a count from 1 to 4096");
    *plot = (chart){.picture = {(int)size[0], (int)size[1], NULL},
                    .area = {MARGIN_LEFT, MARGIN_TOP, (int)size[0] - MARGIN_LEFT - MARGIN_RIGHT,
                             (int)size[1] - MARGIN_TOP - MARGIN_BOTTOM},
                    .has_range = options[OPTION_RANGE],
                    .range = scale_of(range[0], range[1]),
                    .bins = (int)bins[0]};
    return 0;
}

static void draw_heading(canvas *picture, int y, const char *text, colour paint) {
    phrase fitted;
    td_escape(fitted.text, (size_t)picture->width / GLYPH_ADVANCE, text, strlen(text));
    draw_text(picture, picture->width / 2.0, y, 0.5, fitted.text, paint);
}

static void draw_headings(chart *plot, const char *title, const td_file_entry *entry) {
    char subtitle[2 * sizeof(phrase)], others[64] = "";
    int64_t not_finite = plot->measured.nans + plot->measured.infinities;
    if (not_finite) snprintf(others, sizeof others, ", %" PRId64 " not finite", not_finite);
    snprintf(subtitle, sizeof subtitle, "%s %s%s%s%s", entry->dtype_name, shown_shape(entry->shape).text,
             entry->dtype == TD_C64 || entry->dtype == TD_C128 ? ", magnitudes" : "", plot->note, others);
    draw_heading(&plot->picture, TITLE_Y, title, INK);
    draw_heading(&plot->picture, SUBTITLE_Y, subtitle, blend(INK, PAPER, 0.3));
}

static int plot_input(chart *plot, painter draw, input *in, const arguments *given) {
    if (in->count != 1)
        return complain(EXIT_REFUSED, "%s: it has %zu tensors; choose one with FILE:NAME", in->path,
                        in->count);
    if (open_device(in) != 0) return EXIT_REFUSED;
    td_error error;
    plot->tensor = load_input(in, 0);
    if (measure(plot->tensor, &plot->measured, &error) != TD_OK) return refuse(&error);
    if (td_size(plot->tensor) == 0)
        return complain(EXIT_REFUSED, "%s: the tensor is empty", given->operands[0]);

    canvas *picture = &plot->picture;
    if (!(picture->pixels =
              malloc((size_t)picture->width * (size_t)picture->height * sizeof *picture->pixels)))
        return complain(EXIT_REFUSED, "out of memory");
    fill_box(picture, (box){0, 0, picture->width, picture->height}, PAPER);
    if (!draw) draw = td_rank(td_squeeze(plot->tensor, TD_ALL_AXES)) < 2 ? draw_line_chart : draw_heat_map;
    if (draw(plot, &error) != TD_OK) return refuse(&error);
    draw_frame(picture, plot->area);
    td_file_entry entry = input_entry(in, 0);
    const char *title = given->options[OPTION_TITLE], *file_name = in->path;
    for (const char *slash; (slash = strpbrk(file_name, "/\\"));) file_name = slash + 1;
    draw_headings(plot, title ? title : entry.name[0] ? entry.name : file_name, &entry);
    return write_png(picture, given->options[OPTION_OUTPUT]);
}

int run_plot(const arguments *given) {
    chart plot = {0};
    painter draw = NULL;
    input in = {0};
    int status = read_options(&plot, &draw, given);
    if (status == 0) status = open_input(&in, given, "loading");
    if (status == 0) status = plot_input(&plot, draw, &in, given);
    free(plot.picture.pixels);
    close_input(&in);
    return status;
}
