// How the FFT kernels reach element `at` of transform `number`. They only transform forwards: an inverse is
// the conjugate of the transform of the conjugate.

fn mirrored(z: Value_$T) -> Value_$T { return Value_$T(z.x, negate_if_$R(parameters.inverse != 0u, z.y)); }

fn signal_at(number: u32, at: u32) -> Value_$T {
    return mirrored(load_signal(number / parameters.inner, at, number % parameters.inner));
}

fn set_spectrum(number: u32, at: u32, value: Value_$T) {
    store_spectrum(number / parameters.inner, at, number % parameters.inner, mirrored(value));
}
