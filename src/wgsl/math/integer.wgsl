// bool and the integers of up to 32 bits, and what integers of all widths share.

//! for D:T in bool:bool i8:i32 i16:i32 i32:i32 u8:u32 u16:u32 u32:u32 f16:f32 bf16:f32 f32:f32
alias Value_D = T;

//! for T in bool i32 u32 i64 u64 f32 f64 c64
fn where_T(condition: bool, a: Value_T, b: Value_T) -> Value_T { return select(b, a, condition); }

//! end
fn decode_bool(bits: u32) -> bool { return bits != 0u; }
fn encode_bool(a: bool) -> u32 { return u32(a); }
fn abs_bool(a: bool) -> bool { return a; }
fn bitwise_invert_bool(a: bool) -> bool { return !a; }
fn bitwise_xor_bool(a: bool, b: bool) -> bool { return a != b; }
fn less_bool(a: bool, b: bool) -> bool { return !a & b; }
fn less_equal_bool(a: bool, b: bool) -> bool { return !a | b; }

//! for N in add maximum bitwise_or
fn N_bool(a: bool, b: bool) -> bool { return a | b; }

//! for N in multiply minimum bitwise_and
fn N_bool(a: bool, b: bool) -> bool { return a & b; }

//! for T in bool i32 u32
fn equal_T(a: T, b: T) -> bool { return a == b; }

// B is the number of spare bits.
//! for D:T:B in i8:i32:24u i16:i32:16u u8:u32:24u u16:u32:16u
fn narrow_D(a: T) -> T { return (a << B) >> B; }
fn decode_D(bits: u32) -> T { return narrow_D(T(bits)); }
fn encode_D(a: T) -> u32 { return u32(a) & (0xffffffffu >> B); }

//! for T in i32 u32
fn decode_T(bits: u32) -> T { return T(bits); }
fn encode_T(a: T) -> u32 { return u32(a); }
fn negative_T(a: T) -> T { return T() - a; }
fn add_T(a: T, b: T) -> T { return a + b; }
fn subtract_T(a: T, b: T) -> T { return a - b; }
fn multiply_T(a: T, b: T) -> T { return a * b; }
fn maximum_T(a: T, b: T) -> T { return max(a, b); }
fn minimum_T(a: T, b: T) -> T { return min(a, b); }
fn less_T(a: T, b: T) -> bool { return a < b; }
fn less_equal_T(a: T, b: T) -> bool { return a <= b; }
fn bitwise_left_shift_T(a: T, b: T) -> T { return select(T(), a << (u32(b) & 31u), u32(b) < 32u); }

//! end
fn bitwise_right_shift_i32(a: i32, b: i32) -> i32 { return a >> min(u32(b), 31u); }
fn bitwise_right_shift_u32(a: u32, b: u32) -> u32 { return select(0u, a >> (b & 31u), b < 32u); }
fn bit_count_u32(a: u32) -> u32 { return countOneBits(a); }
fn floor_divide_u32(a: u32, b: u32) -> u32 { return select(a / b, 0u, b == 0u); }

fn multiply_high_u32(a: u32, b: u32) -> u32 {
    let middle = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let other = (a & 0xffffu) * (b >> 16u) + (middle & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (middle >> 16u) + (other >> 16u);
}

//! for T in bool i32 u32 i64 u64 f32 f64 c64 c128
fn not_equal_T(a: Value_T, b: Value_T) -> bool { return !equal_T(a, b); }

//! for T in bool i32 u32 i64 u64
fn multiply_add_T(a: Value_T, b: Value_T, sum: Value_T) -> Value_T { return add_T(multiply_T(a, b), sum); }

//! for T in u32 u64
fn abs_T(a: Value_T) -> Value_T { return a; }
fn sign_T(a: Value_T) -> Value_T { return cast_bool_T(cast_T_bool(a)); }

// Signed division goes through magnitudes: Vulkan leaves the remainder of a negative number undefined.
//! for T:U in i32:u32 i64:u64
fn signbit_T(a: Value_T) -> bool { return less_T(a, Value_T()); }
fn abs_T(a: Value_T) -> Value_T { return where_T(signbit_T(a), negative_T(a), a); }
fn sign_T(a: Value_T) -> Value_T { return cast_i32_T(select(i32(cast_T_bool(a)), -1, signbit_T(a))); }

fn floor_divide_T(a: Value_T, b: Value_T) -> Value_T {
    let below_zero = (signbit_T(a) != signbit_T(b)) & cast_T_bool(a) & cast_T_bool(b);
    let dividend = subtract_U(Value_U(abs_T(a)), cast_bool_U(below_zero));
    let quotient = Value_T(floor_divide_U(dividend, Value_U(abs_T(b))));
    return where_T(below_zero, ~quotient, quotient);
}

//! for T:U in i32:u32 u32:u32 i64:u64 u64:u64
fn bitwise_invert_T(a: Value_T) -> Value_T { return ~a; }
fn bitwise_and_T(a: Value_T, b: Value_T) -> Value_T { return a & b; }
fn bitwise_or_T(a: Value_T, b: Value_T) -> Value_T { return a | b; }
fn bitwise_xor_T(a: Value_T, b: Value_T) -> Value_T { return a ^ b; }

fn remainder_T(a: Value_T, b: Value_T) -> Value_T {
    return where_T(cast_T_bool(b), subtract_T(a, multiply_T(floor_divide_T(a, b), b)), b);
}

// A negative power is truncated: it is 0 unless the base is 1 or -1.
fn pow_T(a: Value_T, b: Value_T) -> Value_T {
    let one = cast_bool_U(true);
    var result = Value_T(one);
    var square = a;
    for (var rest = Value_U(b); cast_U_bool(rest); rest = bitwise_right_shift_U(rest, one)) {
        result = where_T(cast_U_bool(rest & one), multiply_T(result, square), result);
        square = multiply_T(square, square);
    }
    return where_T(less_T(b, Value_T()) & not_equal_T(abs_T(a), Value_T(one)), Value_T(), result);
}
