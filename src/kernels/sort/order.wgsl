// NumPy's sort order as `before(a, b)`: NaN last in either direction, zeros of both signs equal.

alias Key = Value_$T;

#if SINGLE
// On the bits, since a float comparison may flush subnormals.
fn ordinal(x: Value_$P) -> i32 {
    let bits = bitcast<i32>(x);
    let magnitude = bits & 0x7fffffff;
    let ascending = select(magnitude, -magnitude, bits < 0);
    return select(select(ascending, -ascending, DESCENDING != 0u), 0x7fffffff, magnitude > 0x7f800000);
}
#end

fn part_before(a: Value_$P, b: Value_$P) -> bool {
#if SINGLE
    return ordinal(a) < ordinal(b);
#else
#if DESCENDING
    let ordered = less_$P(b, a);
#else
    let ordered = less_$P(a, b);
#end
#if SIGNED_ZEROS
    // The ordinals of the two zeros are -1 and 0.
    return ordered & ((~a | b) != 0);
#else
#if INEXACT
    return ordered || (isnan_$P(b) && !isnan_$P(a));
#else
    return ordered;
#end
#end
#end
}

#if COMPLEX
fn nan_parts(x: Key) -> u32 { return 2u * u32(isnan_$P(real_$T(x))) + u32(isnan_$P(imag_$T(x))); }

fn before(a: Key, b: Key) -> bool {
    if (nan_parts(a) != nan_parts(b)) { return nan_parts(a) < nan_parts(b); }
    if (part_before(real_$T(b), real_$T(a))) { return false; }
    return part_before(real_$T(a), real_$T(b)) || part_before(imag_$T(a), imag_$T(b));
}
#else
fn before(a: Key, b: Key) -> bool { return part_before(a, b); }
#end
