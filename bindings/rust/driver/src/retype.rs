//! Changes to naga's SPIR-V, for a kernel on cooperative matrices.
//!
//! naga gives a matrix the component of the array that it is loaded from, and has no bfloat16. SPIR-V lets the two
//! differ, so the kernels keep their operands in 32-bit words, and here the operands get their true component.
//!
//! naga also declares Vulkan's memory model for such a kernel, under which a barrier orders only the accesses that
//! are marked as shared. It marks none, so that is done here too.

use std::collections::{HashMap, HashSet};

use spirv::{Capability, CooperativeMatrixUse, FPEncoding, MemoryAccess, Op, Scope, StorageClass};

const HEADER_WORDS: usize = 5;
const ID_BOUND: usize = 3;

fn instructions(mut words: &[u32]) -> impl Iterator<Item = (Op, &[u32])> {
    std::iter::from_fn(move || {
        let first = *words.first()?;
        let instruction;
        (instruction, words) = words.split_at((first >> 16) as usize);
        Some((Op::from_u32(first & 0xffff).expect("naga writes known instructions"), &instruction[1..]))
    })
}

struct Output(Vec<u32>);

impl Output {
    fn add(&mut self, op: Op, operands: &[u32]) {
        self.0.push(((operands.len() as u32 + 1) << 16) | op as u32);
        self.0.extend(operands);
    }

    fn new_id(&mut self) -> u32 {
        self.0[ID_BOUND] += 1;
        self.0[ID_BOUND] - 1
    }

    fn extension(&mut self, name: &str) {
        let mut bytes = name.as_bytes().to_vec();
        bytes.resize(name.len() / 4 * 4 + 4, 0);
        let words: Vec<_> = bytes.chunks(4).map(|b| u32::from_le_bytes([b[0], b[1], b[2], b[3]])).collect();
        self.add(Op::Extension, &words);
    }
}

/// Gives the operands the component f16 or bfloat16.
pub fn retype(words: &[u32], to_bfloat16: bool) -> Vec<u32> {
    let mut out = Output(words[..HEADER_WORDS].to_vec());
    let [component, scope] = [out.new_id(), out.new_id()];
    let mut constants = HashMap::new();
    let mut shared_types = HashSet::new();
    let mut shared_pointers = HashSet::new();
    let mut unsigned = 0;
    let mut has_component = false;
    let mut has_functions = false;
    let load = MemoryAccess::MAKE_POINTER_VISIBLE | MemoryAccess::NON_PRIVATE_POINTER;
    let store = MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::NON_PRIVATE_POINTER;
    let half = instructions(&words[HEADER_WORDS..]).find_map(|found| match found {
        (Op::TypeFloat, &[id, 16]) => Some(id),
        _ => None,
    });
    let component = half.filter(|_| !to_bfloat16).unwrap_or(component);

    let capabilities: &[_] = match to_bfloat16 {
        true => &[Capability::BFloat16TypeKHR, Capability::BFloat16CooperativeMatrixKHR],
        false => &[Capability::Float16],
    };
    capabilities.iter().for_each(|&capability| out.add(Op::Capability, &[capability as u32]));
    for (op, operands) in instructions(&words[HEADER_WORDS..]) {
        let mut operands = operands.to_vec();
        match (op, operands.as_slice()) {
            (Op::ExtInstImport, _) if to_bfloat16 => out.extension("SPV_KHR_bfloat16"),
            (Op::TypeFloat, &[id, 16]) if id == component && has_component => continue,
            (Op::TypeFloat, &[id, 16]) if id == component => has_component = true,
            (Op::TypeInt, &[id, 32, 0]) => unsigned = id,
            (Op::Constant, &[_, id, value]) => _ = constants.insert(id, value),
            (Op::TypeCooperativeMatrixKHR, &[.., role])
                if constants[&role] != CooperativeMatrixUse::MatrixAccumulatorKHR as u32 =>
            {
                if !std::mem::replace(&mut has_component, true) {
                    let bfloat16 = [component, 16, FPEncoding::BFloat16KHR as u32];
                    out.add(Op::TypeFloat, &bfloat16[..if to_bfloat16 { 3 } else { 2 }]);
                }
                operands[1] = component;
            }
            (Op::TypePointer, &[id, class, _]) if class == StorageClass::Workgroup as u32 => {
                _ = shared_types.insert(id)
            }
            (Op::Function, _) if !std::mem::replace(&mut has_functions, true) => {
                out.add(Op::Constant, &[unsigned, scope, Scope::Workgroup as u32]);
            }
            (Op::Variable | Op::AccessChain, &[ty, id, ..]) if shared_types.contains(&ty) => {
                _ = shared_pointers.insert(id)
            }
            (Op::Load, &[_, _, pointer]) | (Op::CooperativeMatrixLoadKHR, &[_, _, pointer, _, _])
                if shared_pointers.contains(&pointer) =>
            {
                operands.extend([load.bits(), scope]);
            }
            (Op::Store, &[pointer, _]) | (Op::CooperativeMatrixStoreKHR, &[pointer, _, _, _])
                if shared_pointers.contains(&pointer) =>
            {
                operands.extend([store.bits(), scope]);
            }
            _ => {}
        }
        out.add(op, &operands);
    }
    out.0
}
