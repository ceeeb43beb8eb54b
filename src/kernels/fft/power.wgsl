// Stockham's FFT for a power of two, in hardware floats, reading and writing memory once.
//
// An invocation keeps 16 points in registers, LENGTH / 16 apart, and transforms them by four layers of
// butterflies. Between such stages the points change hands through workgroup memory. The first stage has only
// FIRST_LAYERS layers, since it needs no turning; a workgroup does TOGETHER transforms.

const POINTS = 16u;
const LANES = LENGTH / POINTS;
alias Point = vec2<Value_$R>;
alias Points = array<Point, POINTS>;

#if BY_PARTS
var<workgroup> exchange: array<Value_$R, TOGETHER * PITCH>;
#else
var<workgroup> exchange: array<Point, TOGETHER * PITCH>;
#end

fn point_of(z: Value_$T) -> Point { return Point(z.x, z.y); }

fn product(a: Point, b: Point) -> Point { return vec2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

// z exp(-2 pi i sixteenths / 16), for a constant below 8.
fn turned(z: Point, sixteenths: u32) -> Point {
    let quartered = select(z, vec2(z.y, -z.x), sixteenths >= 4u);
    switch sixteenths % 4u {
        case 1u: { return product(quartered, Point(0.9238795325112867, -0.3826834323650898)); }
        case 2u: { return 0.7071067811865476 * vec2(quartered.x + quartered.y, quartered.y - quartered.x); }
        case 3u: { return product(quartered, Point(0.3826834323650898, -0.9238795325112867)); }
        default: { return quartered; }
    }
}

// Layer n joins transforms of 2^n points in pairs.
#unroll n 4
fn layer_$n(points: Points) -> Points {
    const SPAN = 1u << $n;
    var joined: Points;
#unroll i 8
    {
        const K = $i % SPAN;
        let other = turned(points[$i + 8], K * 8u / SPAN);
        joined[2u * $i - K] = points[$i] + other;
        joined[2u * $i - K + SPAN] = points[$i] - other;
    }
#end
    return joined;
}
#end

// Point i times root number i * step. Four roots come from the table, and the rest are their products.
fn twiddled(points: Points, step: u32) -> Points {
    var roots: Points;
    var result = points;
#unroll bit 4
    roots[1 << $bit] = point_of(load_root(step << $bit));
#end
#unroll i 15
    {
        const POINT = $i + 1u;
        const REST = POINT & (POINT - 1u);
        if REST != 0u { roots[POINT] = product(roots[REST], roots[POINT - REST]); }
        result[POINT] = product(points[POINT], roots[POINT]);
    }
#end
    return result;
}

fn padded(at: u32) -> u32 { return at + at / POINTS; }

// Where point i goes after a stage that joined `radix` transforms of `span` points.
fn destination(i: u32, lane: u32, span: u32, radix: u32) -> u32 {
    let butterfly = lane + i / radix * LANES;
    let k = butterfly % span;
    return padded((butterfly - k) * radix + k + i % radix * span);
}

// BY_PARTS, the real parts go first and then the imaginary ones, in half the memory.
fn exchanged(points: Points, start: u32, lane: u32, span: u32, radix: u32) -> Points {
    var taken: Points;
#if BY_PARTS
#unroll part 2
    if $part > 0 { workgroupBarrier(); }
#unroll i 16
    exchange[start + destination($i, lane, span, radix)] = points[$i][$part];
#end
    workgroupBarrier();
#unroll i 16
    taken[$i][$part] = exchange[start + padded(lane + $i * LANES)];
#end
#end
#else
#unroll i 16
    exchange[start + destination($i, lane, span, radix)] = points[$i];
#end
    workgroupBarrier();
#unroll i 16
    taken[$i] = exchange[start + padded(lane + $i * LANES)];
#end
#end
    return taken;
}

@compute @workgroup_size(LANES * TOGETHER)
fn main(@builtin(workgroup_id) workgroup_id: vec3u, @builtin(local_invocation_index) invocation: u32) {
    let workgroup = workgroup_number(workgroup_id);
    if workgroup >= parameters.workgroups { return; }
#if INTERLEAVED
    let member = invocation % TOGETHER;
    let lane = invocation / TOGETHER;
#else
    let member = invocation / LANES;
    let lane = invocation % LANES;
#end
    let number = workgroup * TOGETHER + member;

    var points: Points;
#unroll i 16
    points[$i] = point_of(signal_at(min(number, parameters.count - 1u), lane + $i * LANES));
#end
#unroll n FIRST_LAYERS
    points = layer_$n(points);
#end

#unroll stage LATER_STAGES
    {
        const SPAN = 1u << (FIRST_LAYERS + 4u * $stage);
        const RADIX = min(SPAN, POINTS);
        if $stage > 0 { workgroupBarrier(); }
        points = exchanged(points, member * PITCH, lane, SPAN / RADIX, RADIX);
        points = layer_3(layer_2(layer_1(layer_0(twiddled(points, lane % SPAN * (LANES / SPAN))))));
    }
#end

    if number >= parameters.count { return; }
#unroll i 16
    set_spectrum(number, lane + $i * LANES, Value_$T(points[$i].x, points[$i].y));
#end
}
