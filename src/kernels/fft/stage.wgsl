// One stage of kernels/fft/staged.wgsl, which is added once for each. An invocation takes whole butterflies.

fn stage_$stage(first: u32, transforms: u32, lane: u32) {
    const APART = LENGTH / $radix;
    const SPAN = u32($span);
    const FROM = $stage % 2 * TOGETHER * LENGTH;
    const TO = TOGETHER * LENGTH - FROM;
    for (var item = lane; item < TOGETHER * APART; item += LANES) {
        let member = select(item / APART, item % TOGETHER, INTERLEAVED != 0u);
        let butterfly = select(item % APART, item / TOGETHER, INTERLEAVED != 0u);
        if member >= transforms { continue; }
        let k = butterfly % SPAN;
#unroll q radix
#if !stage
        let term_$q = signal_at(first + member, butterfly + $q * APART);
#else
        let term_$q = turned(buffers[FROM + member * LENGTH + butterfly + $q * APART], $q, $q * k * (APART / SPAN));
#end
#end
#unroll p radix
        {
            var sum = term_0;
#unroll q radix
#if q
            sum = add_$T(sum, turned(term_$q, $p * $q % $radix, $p * $q % $radix * APART));
#end
#end
            let at = (butterfly - k) * $radix + k + $p * SPAN;
#if isLast
            set_spectrum(first + member, at, sum);
#else
            buffers[TO + member * LENGTH + at] = sum;
#end
        }
#end
    }
}
