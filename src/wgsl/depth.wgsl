// Copies rows of a depth texture to a buffer, for the formats and usages that WebGPU's own copies refuse.
struct Parameters { width: u32, height: u32, first_row: u32, pitch: u32 }
@group(0) @binding(0) var<uniform> parameters: Parameters;
@group(0) @binding(1) var<storage, read_write> rows: array<f32>;
@group(0) @binding(2) var depth: texture_depth_2d;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) at: vec3<u32>) {
    if (at.x < parameters.width && at.y < parameters.height) {
        rows[at.y * parameters.pitch + at.x] = textureLoad(depth, vec2(at.x, at.y + parameters.first_row), 0);
    }
}
