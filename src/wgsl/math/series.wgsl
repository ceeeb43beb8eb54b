// Written by tools/derive_series.py.

fn log2_e_f32() -> Value_f32 { return 1.442695; }
fn log10_e_f32() -> Value_f32 { return 0.4342945; }
fn ln2_f32() -> Value_f32 { return 0.6931472; }
fn ln2_head_f32() -> Value_f32 { return 0.69314575; }
fn ln2_rest_f32() -> Value_f32 { return 1.4286068e-06; }
fn log10_2_head_f32() -> Value_f32 { return 0.3010254; }
fn log10_2_rest_f32() -> Value_f32 { return 4.605039e-06; }
fn half_pi_f32() -> Value_f32 { return 1.5707964; }
fn half_pi_head_f32() -> Value_f32 { return 1.5708008; }
fn half_pi_rest_f32() -> Value_f32 { return -4.454455e-06; }
fn pow_factor_f32() -> Value_f32 { return 0.9617967; }
fn pow_factor_head_f32() -> Value_f32 { return 0.96191406; }
fn pow_factor_rest_f32() -> Value_f32 { return -0.000117368574; }
fn half_pi_middle_f32() -> Value_f32 { return -4.4703484e-06; }
fn half_pi_tail_f32() -> Value_f32 { return 1.5893255e-08; }

// The bits of 2 / pi, after 32 zeros.
const TWO_OVER_PI_f32 = array<u32, 8>(
    0x0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab,
);

fn log2_e_f64() -> Value_f64 { return decode_f64(vec2u(0x652b82fe, 0x3ff71547)); }
fn log10_e_f64() -> Value_f64 { return decode_f64(vec2u(0x1526e50e, 0x3fdbcb7b)); }
fn ln2_f64() -> Value_f64 { return decode_f64(vec2u(0xfefa39ef, 0x3fe62e42)); }
fn ln2_head_f64() -> Value_f64 { return decode_f64(vec2u(0x0, 0x3fe62e40)); }
fn ln2_rest_f64() -> Value_f64 { return decode_f64(vec2u(0xcf79abca, 0x3eb7f7d1)); }
fn log10_2_head_f64() -> Value_f64 { return decode_f64(vec2u(0x0, 0x3fd34400)); }
fn log10_2_rest_f64() -> Value_f64 { return decode_f64(vec2u(0x79fef312, 0x3ed3509f)); }
fn half_pi_f64() -> Value_f64 { return decode_f64(vec2u(0x54442d18, 0x3ff921fb)); }
fn half_pi_head_f64() -> Value_f64 { return decode_f64(vec2u(0x54000000, 0x3ff921fb)); }
fn half_pi_rest_f64() -> Value_f64 { return decode_f64(vec2u(0x11a62633, 0x3e110b46)); }
fn pow_factor_f64() -> Value_f64 { return decode_f64(vec2u(0xdc3a03fd, 0x3feec709)); }
fn pow_factor_head_f64() -> Value_f64 { return decode_f64(vec2u(0x0, 0x3feec800)); }
fn pow_factor_rest_f64() -> Value_f64 { return decode_f64(vec2u(0xbf80516c, 0xbf1ec478)); }
fn half_pi_middle_f64() -> Value_f64 { return decode_f64(vec2u(0x20000000, 0x3e110b46)); }
fn half_pi_tail_f64() -> Value_f64 { return decode_f64(vec2u(0x99d747f2, 0xbc8cb3b3)); }

// The bits of 2 / pi, after 64 zeros.
const TWO_OVER_PI_f64 = array<u32, 39>(
    0x0, 0x0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab, 0xdebbc561,
    0xb7246e3a, 0x424dd2e0, 0x6492eea, 0x9d1921c, 0xfe1deb1c, 0xb129a73e, 0xe88235f5, 0x2ebb4484, 0xe99c7026,
    0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b, 0x1ff897ff, 0xde05980f, 0xef2f118b,
    0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d, 0x7527bac7, 0xebe5f17b, 0x3d0739f7,
    0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046,
);

// (e^x - 1 - x) / x^2, for x from -0.347 to 0.347.
fn exp_series_f32(x: f32) -> f32 {
    return fma(fma(fma(fma(0.0013933715, x, 0.008366843), x, 0.041666478), x, 0.1666654), x, 0.5);
}
const exp_term_count = 10;
const exp_terms = array<vec2u, 10>(
    vec2u(0x166805e5, 0x3e5af5f9), vec2u(0x979fd2ca, 0x3e928a2f), vec2u(0x7de5c3cc, 0x3ec71ddf),
    vec2u(0x64166d56, 0x3efa019a), vec2u(0x1b012868, 0x3f2a01a0), vec2u(0x17f49d97, 0x3f56c16c),
    vec2u(0x1110f63e, 0x3f811111), vec2u(0x555520c5, 0x3fa55555), vec2u(0x55555559, 0x3fc55555),
    vec2u(0x5, 0x3fe00000),
);

// (atanh(s) - s) / s^3 at x = s^2, for x from 0 to 0.0295.
fn log_series_f32(x: f32) -> f32 {
    return fma(fma(0.14942496, x, 0.1998849), x, 0.3333339);
}
const log_term_count = 7;
const log_terms = array<vec2u, 7>(
    vec2u(0x4e0ad50d, 0x3fb2f1e7), vec2u(0xe11b0ad9, 0x3fb399f3), vec2u(0x7c6519bc, 0x3fb74665),
    vec2u(0x18da1c89, 0x3fbc71c5), vec2u(0x9428fe16, 0x3fc24924), vec2u(0x9997f197, 0x3fc99999),
    vec2u(0x55555595, 0x3fd55555),
);

// (3 atanh(s) - 3 s - s^3) / s^5 at x = s^2, for x from 0 to 0.0295.
fn pow_series_f32(x: f32) -> f32 {
    return fma(fma(0.35140887, x, 0.42820105), x, 0.60000235);
}
const pow_term_count = 7;
const pow_terms = array<vec2u, 7>(
    vec2u(0xe6773dfc, 0x3fc95a07), vec2u(0xd4d4c160, 0x3fc97391), vec2u(0xf9f3e0d9, 0x3fcd8aea),
    vec2u(0xe871b121, 0x3fd1745a), vec2u(0x5a4d4dbb, 0x3fd55555), vec2u(0xdb67f654, 0x3fdb6db6),
    vec2u(0x33333479, 0x3fe33333),
);

// (sin(r) - r) / r^3 at x = r^2, for x from 0 to 0.62.
fn sin_series_f32(x: f32) -> f32 {
    return fma(fma(-0.00019510568, x, 0.008332119), x, -0.16666654);
}
const sin_term_count = 6;
const sin_terms = array<vec2u, 6>(
    vec2u(0x36ded477, 0x3de5d8ca), vec2u(0xff5d7264, 0xbe5ae5e4), vec2u(0x55a95e44, 0x3ec71de3),
    vec2u(0x19beea53, 0xbf2a01a0), vec2u(0x1110f74f, 0x3f811111), vec2u(0x55555548, 0xbfc55555),
);

// (cos(r) - 1) / r^2 at x = r^2, for x from 0 to 0.62.
fn cos_series_f32(x: f32) -> f32 {
    return fma(fma(fma(2.4432498e-05, x, -0.0013887311), x, 0.041666646), x, -0.5);
}
const cos_term_count = 6;
const cos_terms = array<vec2u, 6>(
    vec2u(0xc54ad2a6, 0x3e21b904), vec2u(0x84964677, 0xbe927df5), vec2u(0x85111874, 0x3efa019f),
    vec2u(0x1644e44a, 0xbf56c16c), vec2u(0x5554f55d, 0x3fa55555), vec2u(0xffffff9d, 0xbfdfffff),
);

// (atan(t) - t) / t^3 at x = t^2, for x from 0 to 0.25.
fn atan_series_f32(x: f32) -> f32 {
    return fma(fma(fma(fma(-0.051217962, x, 0.101530984), x, -0.14173456), x, 0.19994085), x, -0.3333323);
}
const atan_term_count = 12;
const atan_terms = array<vec2u, 12>(
    vec2u(0xbba8711a, 0x3f84b051), vec2u(0xf26f7471, 0xbf9c11f4), vec2u(0xc72d6b5d, 0x3fa56d59),
    vec2u(0xe2ded5a2, 0xbfaa38c0), vec2u(0x4938dd62, 0x3fadfe67), vec2u(0xb746017, 0xbfb10f2e),
    vec2u(0x6fd49c9f, 0x3fb3b113), vec2u(0x44eecf12, 0xbfb745cf), vec2u(0x8b3793f, 0x3fbc71c7),
    vec2u(0x9214a0f0, 0xbfc24924), vec2u(0x99990cca, 0x3fc99999), vec2u(0x55555513, 0xbfd55555),
);

// (asin(t) - t) / t^3 at x = t^2, for x from 0 to 0.25.
fn asin_series_f32(x: f32) -> f32 {
    return fma(fma(fma(fma(0.0421625, x, 0.024178796), x, 0.045471452), x, 0.07495277), x, 0.16666754);
}
const asin_term_count = 12;
const asin_terms = array<vec2u, 12>(
    vec2u(0x67cdbda1, 0x3fa04fbc), vec2u(0xa923d7cd, 0xbf908868), vec2u(0xef217577, 0x3f93f20b),
    vec2u(0xc008b9f5, 0x3f7ad039), vec2u(0x26940bb2, 0x3f88e9fc), vec2u(0x1f298704, 0x3f8c7030),
    vec2u(0x146a008, 0x3f91c6ba), vec2u(0x85557e58, 0x3f96e89f), vec2u(0xc11eeafe, 0x3f9f1c72),
    vec2u(0xb42dc67c, 0x3fa6db6d), vec2u(0x3336e26d, 0x3fb33333), vec2u(0x5555538f, 0x3fc55555),
);

// erf(t) / t - 1 at x = t^2, for x from 0 to 1.
fn erf_series_f32(x: f32) -> f32 {
    return fma(fma(fma(fma(fma(-0.0005647739, x, 0.0049215374), x, -0.02671466), x, 0.1128029), x,
        -0.37612337), x, 0.12837912);
}
const erf_term_count = 12;
const erf_terms = array<vec2u, 12>(
    vec2u(0x4c263f1, 0xbe0abe10), vec2u(0xf0290a90, 0x3e4d7298), vec2u(0x58c8ded0, 0xbe85c08c),
    vec2u(0xcd589cc3, 0x3ebb97ff), vec2u(0xde40ff53, 0xbeef4ca4), vec2u(0xa5a675fa, 0x3f1f9a2b),
    vec2u(0x35571f1, 0xbf4c02db), vec2u(0xcf8bd912, 0x3f7565bc), vec2u(0x311f49a9, 0xbf9b82ce),
    vec2u(0x1a040a5e, 0x3fbce2f2), vec2u(0x6b0379b4, 0xbfd81274), vec2u(0x8214db68, 0x3fc06eba),
);

// (t + 1/2) erfc(t) e^(t^2) at x = (t - 3) / (t + 3), for x from -0.72 to 0.81.
fn erfc_series_f32(x: f32) -> f32 {
    return fma(fma(fma(fma(fma(fma(fma(fma(fma(-0.0003140767, x, 0.0008700223), x, 0.0012282928), x,
        -0.011845735), x, 0.034161806), x, -0.05964616), x, 0.06482189), x, -0.023780238), x,
        -0.067810535), x, 0.626504);
}
const erfc_term_count = 20;
const erfc_terms = array<vec2u, 20>(
    vec2u(0x70a56613, 0x3e651f30), vec2u(0x8349d1f0, 0xbe60a70f), vec2u(0x7333cec0, 0xbe943b30),
    vec2u(0xbd11498d, 0x3e82b4b6), vec2u(0xb4a3fff, 0x3ebd2179), vec2u(0x9163f2f, 0xbe97089c),
    vec2u(0x621771d4, 0xbee514d3), vec2u(0xe7a421ed, 0x3ec4b123), vec2u(0x51c6ad5d, 0x3f1065b6),
    vec2u(0x2e3a28ab, 0xbf0b90e9), vec2u(0x4294b239, 0xbf398db6), vec2u(0x4a8398aa, 0x3f4ef1bd),
    vec2u(0xeea7c287, 0x3f54b884), vec2u(0x400c17d4, 0xbf88574c), vec2u(0x87793154, 0x3fa17ca2),
    vec2u(0x3a65e12, 0xbfae88b8), vec2u(0x6a5b5e3d, 0x3fb09836), vec2u(0xc58a97cb, 0xbf985a15),
    vec2u(0x4bb9e929, 0xbfb15c08), vec2u(0x2d7e4987, 0x3fe40c52),
);

// log2(erfc(x)), for x from 1 to 4.
fn erf_tail_series_f32(x: f32) -> f32 {
    return fma(fma(fma(fma(fma(-0.0016661396, x, 0.021367451), x, -0.12800746), x, -0.94403726), x,
        -1.6122549), x, -0.0038185744);
}
