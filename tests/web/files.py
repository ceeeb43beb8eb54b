"""Writes files for the loading checks into a folder, with each format's own writer."""

import sys
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import safetensors.numpy

folder = Path(sys.argv[1])
counting = np.arange(6).reshape(2, 3)
small = {name: counting.astype(name) for name in ("float32", "float16", "int64", "uint8", "bool")}
small |= {
    "bfloat16": counting.astype(ml_dtypes.bfloat16),
    "empty": np.zeros((0, 3), "float32"),
    "__proto__": np.array(7.0),
}
safetensors.numpy.save_file(small, folder / "small.safetensors", {"note": "café"})
safetensors.numpy.save_file({"large": np.arange(12 << 20, dtype="int32")}, folder / "large.safetensors")
safetensors.numpy.save_file(
    {"f8": np.zeros(2, ml_dtypes.float8_e4m3fn), "kept": np.ones(1)}, folder / "f8.safetensors"
)

writer = gguf.GGUFWriter(folder / "small.gguf", "test")
writer.add_array("words", [f"word {i}" for i in range(20_000)])
writer.add_uint64("huge", 2**63 + 1)
writer.add_bool("yes", True)
writer.add_tensor("plain", counting.astype("float32"))
q8_0 = gguf.GGMLQuantizationType.Q8_0
writer.add_tensor("packed", gguf.quantize(np.arange(96, 128, dtype="float32")[None], q8_0), raw_dtype=q8_0)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
