// What every probe starts with. The bits are those of td_probe, and TDI_PROBE_RAN.
const SUBGROUPS = 1u;
const FMA = 2u;
const SUM_ORDER = 4u;
const F64_DIVISION = 8u;
const F64_SUBNORMALS = 16u;
const RAN = 0x100u;

struct Parameters { zero: u32 }
@group(0) @binding(0) var<uniform> parameters: Parameters;
@group(0) @binding(1) var<storage, read_write> answer: atomic<u32>;

fn fails_unless(holds: bool, probe: u32) -> u32 { return select(probe, 0u, holds); }
fn report(failed: u32) { atomicOr(&answer, RAN | failed); }
