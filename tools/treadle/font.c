// A font of strokes, so that a plot needs no font file and is the same on every machine.
#include <math.h>

#include "canvas.h"

// Each pair of digits is a point: x from 0 to 4, then y, where 0 is the top of a capital, 2 that of a small
// letter, 6 the baseline and 8 the end of a descender. A space lifts the pen.
// clang-format off
static const char *const strokes['~' + 1] = {
    [' '] = "", ['!'] = "2024 2626", ['"'] = "1011 3031", ['#'] = "1016 3036 0242 0444",
    ['$'] = "4111021333443505 2026", ['%'] = "0541 0010110100 3545463635", ['&'] = "461211203132040516263544",
    ['\''] = "2021", ['('] = "30212637", [')'] = "10212617", ['*'] = "2125 0244 0442", ['+'] = "2125 0343",
    [','] = "252617", ['-'] = "0343", ['.'] = "2626", ['/'] = "0640",
    ['0'] = "103041453616050110", ['1'] = "112026 1636", ['2'] = "01103041420646",
    ['3'] = "01103041423323 334445361605", ['4'] = "36300444", ['5'] = "400002324345361605",
    ['6'] = "30200205163645443303", ['7'] = "004016", ['8'] = "13020110304142331304051636454433",
    ['9'] = "16264441301001021343", [':'] = "2222 2626", [';'] = "2222 252617", ['<'] = "410345",
    ['='] = "0242 0444", ['>'] = "014305", ['?'] = "011030414224 2626", ['@'] = "3616050110304144242242",
    ['A'] = "062046 1434", ['B'] = "06003041423303 3344453606", ['C'] = "4130100105163645",
    ['D'] = "00304145360600", ['E'] = "40000646 0333", ['F'] = "400006 0333", ['G'] = "41301001051636454323",
    ['H'] = "0006 4046 0343", ['I'] = "1030 2026 1636", ['J'] = "4045361605", ['K'] = "0006 400346",
    ['L'] = "000646", ['M'] = "0600234046", ['N'] = "06004640", ['O'] = "103041453616050110",
    ['P'] = "06003041423303", ['Q'] = "103041453616050110 2447", ['R'] = "06003041423303 2346",
    ['S'] = "413010010213334445361605", ['T'] = "0040 2026", ['U'] = "000516364540", ['V'] = "002640",
    ['W'] = "0016223640", ['X'] = "0046 0640", ['Y'] = "002340 2326", ['Z'] = "00400646",
    ['['] = "30101737", ['\\'] = "0046", [']'] = "10303717", ['^'] = "022042", ['_'] = "0747", ['`'] = "1021",
    ['a'] = "123243461605143444", ['b'] = "0006364543321203", ['c'] = "421203051646", ['d'] = "4046160503123243",
    ['e'] = "044443321203051636", ['f'] = "40201116 0232", ['g'] = "4212030516364542473818",
    ['h'] = "0006 0312324346", ['i'] = "122226 1636 2020", ['j'] = "2232372818 3030", ['k'] = "0006 320436",
    ['l'] = "1020253646", ['m'] = "0602324346 2226", ['n'] = "0206 0312324346", ['o'] = "123243453616050312",
    ['p'] = "0802324345361605", ['q'] = "4842120305163645", ['r'] = "0206 042242", ['s'] = "4212031434453606",
    ['t'] = "10152646 0232", ['u'] = "0205163645 4246", ['v'] = "022642", ['w'] = "0216233642",
    ['x'] = "0246 0642", ['y'] = "0226 421808", ['z'] = "02420646", ['{'] = "30212213242637",
    ['|'] = "2027", ['}'] = "10212233242617", ['~'] = "03123443",
};
// clang-format on

static const char unknown[] = "0141460601";
static const double column_step = 1.5, row_step = (GLYPH_HEIGHT - 1) / 6.0, pen = 1.1, dot = 2;

static bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }

int text_width(const char *text) {
    int width = 0;
    for (; *text; text++) width += starts_character(*text) * GLYPH_ADVANCE;
    return width;
}

// Points fall on pixel centres, which keeps the straight strokes sharp.
static void draw_glyph(canvas *picture, double left, double top, const char *points, colour paint) {
    double last_x = NAN, last_y = NAN;
    while (*points) {
        bool lifted = *points == ' ' || isnan(last_x);
        points += *points == ' ';
        double x = left + round((points[0] - '0') * column_step),
               y = top + round((points[1] - '0') * row_step);
        if (!lifted) draw_line(picture, last_x, last_y, x, y, x == last_x && y == last_y ? dot : pen, paint);
        last_x = x;
        last_y = y;
        points += 2;
    }
}

void draw_text(canvas *picture, double x, double y, double anchor, const char *text, colour paint) {
    double left = round(x - anchor * text_width(text)) + 1, top = round(y - (GLYPH_HEIGHT - 1) / 2.0);
    for (; *text; text++) {
        if (!starts_character(*text)) continue;
        unsigned char code = (unsigned char)*text;
        draw_glyph(picture, left, top, code < COUNT(strokes) && strokes[code] ? strokes[code] : unknown,
                   paint);
        left += GLYPH_ADVANCE;
    }
}
