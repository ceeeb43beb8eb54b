//! One program for all the tests, since each would link wgpu anew.

#[path = "../../examples/mesh.rs"]
mod mesh;
#[cfg(all(feature = "onnx", feature = "llm"))]
mod models;
mod sharing;
mod tensors;
mod transforms;

use treadle::{Backend, Context, ErrorKind, Options, Result};

fn open(backend: Backend) -> Context {
    Options { backend, ..Default::default() }.open().unwrap()
}

fn kind<T>(result: Result<T>) -> ErrorKind {
    result.err().expect("it should fail").kind()
}

#[test]
fn the_mesh_is_drawn_where_treadle_bent_it() {
    let (scene, side) = (mesh::Scene::new().unwrap(), mesh::SIDE as usize);
    for phase in [0.0, 2.0] {
        scene.draw(phase).unwrap();
        for (index, pixel) in scene.pixels().unwrap().chunks(3).enumerate() {
            let [x, down] = [index % side, index / side].map(|place| (place as f32 + 0.5) / side as f32 * 2.0 - 1.0);
            let outside = (-down - mesh::AMPLITUDE * (x * std::f32::consts::PI + phase).sin()).abs() - mesh::HALF_WIDTH;
            if outside > 0.01 {
                assert_eq!(pixel, [0, 0, 0], "pixel {index}");
            } else if outside < -0.01 {
                assert!(pixel[0] == 255 && (f32::from(pixel[1]) - (x + 1.0) * 127.5).abs() < 2.0, "pixel {index}");
            }
        }
    }
}
