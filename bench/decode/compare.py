"""Times Treadle and llama.cpp on the same random Llama weights, and checks that their logits agree.

    python bench/decode/compare.py --llama-cpp LIBRARIES 135m:f16 1b:q4_0

LIBRARIES is a folder with libllama and libggml, built for Vulkan: `lib` of conda-forge's llama.cpp, or
`bins/linux-x64-vulkan` of npm's @node-llama-cpp/linux-x64-vulkan. Prints a line of JSON for each case.
"""

import argparse
import ctypes
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

PASS_TOKENS = 512


class ByValue(ctypes.Structure):
    """Any of llama.cpp's large structs, whose layouts change often. x86-64 passes them on the stack."""

    _fields_ = (("room", ctypes.c_char * 1024),)


class LlamaCpp:
    """One model in llama.cpp with its default settings, which put every layer on the GPU."""

    def __init__(self, libraries: Path, model: Path, context: int) -> None:
        ggml = ctypes.CDLL(str(min(libraries.glob("libggml.*so*"))), ctypes.RTLD_GLOBAL)
        ggml.ggml_backend_load_all_from_path(bytes(libraries))
        ggml.ggml_backend_dev_by_name.restype = ctypes.c_void_p
        self.on_vulkan = bool(ggml.ggml_backend_dev_by_name(b"Vulkan0"))
        self.library = ctypes.CDLL(str(min(libraries.glob("libllama.*so*"))))
        weights = self.pointer("model_load_from_file", bytes(model), self.struct("model_default_params"))
        settings = self.struct("context_default_params")
        ctypes.c_uint32.from_buffer(settings).value = context  # n_ctx has always been its first field.
        self.context = self.pointer("init_from_model", weights, settings)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        function = getattr(self.library, f"llama_{name}")
        function.restype = result
        return function(*arguments)

    def struct(self, name: str, *arguments: Any) -> Any:
        return self.call(name, ByValue, *arguments)

    def pointer(self, name: str, *arguments: Any) -> ctypes.c_void_p:
        if not (address := self.call(name, ctypes.c_void_p, *arguments)):
            sys.exit(f"llama_{name} failed")
        return ctypes.c_void_p(address)

    def run(self, tokens: list[int], passes: int, kept: int = 0) -> tuple[float, Any]:
        """Feeds `tokens` `passes` times after `kept` cached ones; gives tokens a second and the last logits."""
        self.call("memory_seq_rm", ctypes.c_bool, self.pointer("get_memory", self.context), 0, kept, -1)
        array = (ctypes.c_int32 * len(tokens))(*tokens)
        start = time.perf_counter()
        for _ in range(passes):
            if self.call(
                "decode", ctypes.c_int, self.context, self.struct("batch_get_one", array, len(array))
            ):
                sys.exit("llama_decode failed")
            logits = self.call("get_logits", ctypes.POINTER(ctypes.c_float), self.context)
        return passes * len(tokens) / (time.perf_counter() - start), logits


def measure_peer(libraries: Path, request: dict[str, Any]) -> dict[str, Any]:
    depth = request["depth"]
    peer = LlamaCpp(libraries, Path(request["model"]), max(PASS_TOKENS, depth + request["tokens"]))

    def rate(count: int, passes: int, kept: int = 0) -> float:
        tokens = [i % request["vocabulary"] for i in range(count)]
        rates = [peer.run(tokens, passes, kept)[0] for _ in range(1 + request["runs"])]
        return round(statistics.median(rates[1:]), 1)

    result: dict[str, Any] = {"on_vulkan": peer.on_vulkan}
    result |= {"decode": rate(1, request["tokens"]), "prefill": rate(request["prompt"], 1)}
    for first in range(0, depth, PASS_TOKENS):
        peer.run([i % request["vocabulary"] for i in range(first, min(first + PASS_TOKENS, depth))], 1, first)
    if depth:
        result["decode_deep"] = rate(1, request["tokens"], depth)
    theirs = peer.run(list(range(request["check_tokens"])), 1)[1][: len(request["logits"])]
    return result | {"logit_error": math.dist(request["logits"], theirs) / math.hypot(*theirs)}


def run_for_json(command: list[Any], **options: Any) -> dict[str, Any]:
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, check=False, **options
    )
    if done.returncode:
        sys.exit(f"{command[0]} ended with status {done.returncode}: {done.stderr[-2000:]}")
    return dict(json.loads(done.stdout))


def compare(
    program: Path,
    case: str,
    libraries: Path | None,
    tokens: int = 128,
    prompt: int = 512,
    runs: int = 5,
    depth: int = 0,
) -> dict[str, Any]:
    """Treadle's figures for a case such as "1b:q4_0", and with `libraries`, llama.cpp's under "llama_cpp"."""
    sizes = {"tokens": tokens, "prompt": prompt, "runs": runs, "depth": depth}
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "random.gguf"
        options = [word for name, value in sizes.items() for word in (f"--{name}", value)]
        result = run_for_json(
            [program, *case.split(":"), *options, *(["--save", model] if libraries else [])]
        )
        request = {name: result.pop(name) for name in ("vocabulary", "check_tokens", "logits")}
        if libraries:
            # The libraries find each other only through a path that is set before the process starts.
            path = os.pathsep.join(filter(None, [str(libraries), os.environ.get("LD_LIBRARY_PATH")]))
            result["llama_cpp"] = run_for_json(
                [sys.executable, __file__, "--llama-cpp", libraries, "--as-peer"],
                input=json.dumps(request | sizes | {"model": str(model)}),
                env=os.environ | {"LD_LIBRARY_PATH": path},
            )
            result["agrees"] = result["llama_cpp"]["logit_error"] < result["logit_tolerance"]
    return {"case": case} | result


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", default=["135m:f16", "1b:f16", "1b:q4_0"], metavar="SHAPE:DTYPE")
    parser.add_argument("--program", type=Path, default=Path("build/bin/treadle-decode-bench"))
    parser.add_argument("--llama-cpp", type=Path, metavar="LIBRARIES")
    parser.add_argument("--tokens", type=int, default=128, help="to decode")
    parser.add_argument("--prompt", type=int, default=512, help="tokens to prefill, at most 512")
    parser.add_argument("--depth", type=int, default=8000, help="also decode after so many tokens; 0 for no")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    chosen = parser.parse_args()
    if chosen.as_peer:
        print(json.dumps(measure_peer(chosen.llama_cpp, json.load(sys.stdin))))
        return
    agreed = True
    for case in chosen.cases:
        result = compare(
            chosen.program, case, chosen.llama_cpp, chosen.tokens, chosen.prompt, chosen.runs, chosen.depth
        )
        print(json.dumps(result), flush=True)
        agreed &= result.get("agrees", True)
    if not agreed:
        sys.exit("Treadle's logits differ from llama.cpp's")


if __name__ == "__main__":
    main()
