// SUM_COUNT sums of quads over a workgroup, in a fixed order: first SUM_RUNS runs of terms each, then those.
// Invocations `deposit` all terms, all call `gather`, and any may then ask for a sum. A barrier must pass before
// the next deposit.

const SUM_STRIDE = SUM_COUNT * SUM_RUNS;
var<workgroup> terms: array<Quad, SUM_STRIDE * SUM_RUN_LENGTH>;

fn deposit(which: u32, place: u32, term: Quad) { terms[place * SUM_COUNT + which] = term; }

fn gather() {
    workgroupBarrier();
    if lane < SUM_STRIDE {
        var sum = Quad();
#unroll i SUM_RUN_LENGTH
        sum = plus(sum, terms[lane + $i * SUM_STRIDE]);
#end
        terms[lane] = sum;
    }
    workgroupBarrier();
}

fn gathered(which: u32) -> Quad {
    var sum = Quad();
#unroll i SUM_RUNS
    sum = plus(sum, terms[which + $i * SUM_COUNT]);
#end
    return sum;
}
