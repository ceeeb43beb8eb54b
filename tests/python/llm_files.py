"""Small tokenizers and random checkpoints for treadle-llm's tests, written by each format's own package."""

import functools
import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import numpy as np
import numpy.typing as npt
import safetensors.numpy
import tokenizers
from tokenizers import decoders, normalizers, pre_tokenizers, processors

from support import BUILD, ROOT

Weights = dict[str, npt.NDArray[Any]]

TEXTS = [
    "The quick brown fox isn't lazy; it's 1234567 o'clock, and THEY'LL say 3.14159.",
    "Le café était déjà fermé, naïve Ångström!",
    "def f(x):\r\n    return x ** 2  # squared\n\n\n\tprint(f'{x}')\n",
    "   runs   of    spaces \u00a0\u2003 at both ends   ",
    "日本語のテキスト 🙂👍🏽 Привет ٣٤٥ a\u2581b e\u0301",
    "a<s>marked</s> text <tool> and<tool>more </s><s> <s",
    "a" * 300 + " " * 70 + "ab" * 50,
    "x",
]
SPECIALS = ["<unk>", "<s>", "</s>"]
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)

# Each means something else to PCRE or JavaScript, or nothing.
PATTERNS = [
    r"\h+",
    r"^\s+|\s+$",
    r"\w+|\d",
    r"[\p{L}&&[^a-m]]+",
    r"\p{N}{1,3}+",
    r"a{,2}",
    r"(?m:x.)",
    r"\p{Han}|\b",
]

GPT2 = {"model_type": "gpt2", "n_layer": 2, "n_embd": 64, "n_head": 4, "n_positions": 512}
LLAMA = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1024,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500.0,
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


def run_llm(model: Path, *options: Any, **process: Any) -> subprocess.CompletedProcess[bytes]:
    command = [BUILD / "bin/treadle-llm", "--model", model, *map(str, options)]
    process = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | process
    return subprocess.run(command, timeout=900, check=False, **process)


def llm_output(model: Path, *options: Any, **process: Any) -> str:
    done = run_llm(model, *options, **process)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def llm_tokens(model: Path, text: str) -> list[int]:
    return [int(word) for word in llm_output(model, "--tokenize", "--prompt", text).split()]


def llm_stats(done: subprocess.CompletedProcess[bytes]) -> dict[str, int]:
    """What --stats printed, by the words after each figure."""
    assert done.returncode == 0, done.stderr.decode()
    return {name: int(count) for count, name in re.findall(r"(\d+) ([a-z ]+)(?:,|\n)", done.stderr.decode())}


def llama_cpp(program: str) -> Path:
    found = shutil.which(program, path=f"{ROOT}/.deps/llama.cpp/bin{os.pathsep}{os.environ['PATH']}")
    assert found, f"{program} is not on PATH; `make llama-cpp` installs it from conda-forge"
    return Path(found)


def run_llama_cpp(program: str, *options: Any) -> str:
    done = subprocess.run([llama_cpp(program), *map(str, options)], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    return (done.stdout + done.stderr).decode(errors="replace")


def perplexities(model: Path, window: int, text: str) -> tuple[float, float]:
    """Treadle's and llama.cpp's, both with float32 keys and values."""
    ours = float(llm_output(model, "--perplexity", "--context", window, "--cache", "f32", "--prompt", text))
    options = ("-c", window, "-b", window, "-ctk", "f32", "-ctv", "f32", "-fa", "off", "-t", 1, "--no-escape")
    # llama.cpp logs from a thread of its own, and on a busy machine may exit before its last lines.
    for _ in range(10):
        output = run_llama_cpp("llama-perplexity", "-m", model, *options, "-p", text)
        if found := re.search(r"Final estimate: PPL = ([\d.]+)", output):
            return ours, float(found[1])
    raise AssertionError(output[-2000:])


@functools.cache
def download(name: str) -> Path:
    import huggingface_hub

    files = ["config.json", "generation_config.json", "tokenizer*.json", "model.safetensors"]
    return Path(huggingface_hub.snapshot_download(name, allow_patterns=files))


def change_json(file: Path, changes: dict[str, Any]) -> None:
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | changes))


@functools.cache
def train_tokenizer(kind: str) -> Any:
    """Kinds: gpt-2, smollm and llama-bpe work on bytes; legacy and metaspace as SentencePiece does."""
    byte_level = functools.partial(pre_tokenizers.ByteLevel, add_prefix_space=False)
    on_bytes = kind not in ("legacy", "metaspace")
    settings: dict[str, Any] = {"unk_token": "<unk>", "byte_fallback": True, "fuse_unk": True}
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.BPE(ignore_merges=kind == "llama-bpe", **({} if on_bytes else settings))
    )
    splitters = {
        "gpt-2": [byte_level()],
        "smollm": [pre_tokenizers.Digits(individual_digits=True), byte_level()],
        "llama-bpe": [
            pre_tokenizers.Split(tokenizers.Regex(LLAMA3_WORDS), "isolated"),
            byte_level(use_regex=False),
        ],
        "metaspace": [pre_tokenizers.Metaspace(prepend_scheme="first", split=False)],
    }
    if kind == "legacy":
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(splitters[kind])
    trainer = tokenizers.trainers.BpeTrainer(  # type: ignore[no-untyped-call, unused-ignore]
        vocab_size=430,
        max_token_length=12,
        special_tokens=SPECIALS + ([] if on_bytes else [f"<0x{byte:02X}>" for byte in range(256)]),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet() if on_bytes else [],
        show_progress=False,
    )
    tokenizer.train_from_iterator([*TEXTS[:4], TEXTS[6]], trainer)
    tokenizer.decoder = (
        decoders.ByteLevel()
        if on_bytes
        else decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])
    )
    if kind not in ("gpt-2", "smollm"):
        tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    # The byte tokens were special only so that training would keep them.
    description = json.loads(tokenizer.to_str())
    del description["added_tokens"][len(SPECIALS) :]
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(description))
    tokenizer.add_tokens([tokenizers.AddedToken("<tool>", normalized=False)])
    return tokenizer


def weight_shapes(config: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    vocabulary = config["vocab_size"]
    if config["model_type"] == "gpt2":
        width = config["n_embd"]
        layer: dict[str, tuple[int, ...]] = {"ln_1": (width,), "ln_2": (width,)}
        layer |= {"attn.c_attn": (width, 3 * width), "attn.c_proj": (width, width)}
        layer |= {"mlp.c_fc": (width, 4 * width), "mlp.c_proj": (4 * width, width)}
        layers = {f"h.{i}.{name}": shape for i in range(config["n_layer"]) for name, shape in layer.items()}
        layers["ln_f"] = (width,)
        shapes = {f"{name}.bias": shape[-1:] for name, shape in layers.items()}
        layers |= {"wte": (vocabulary, width), "wpe": (config["n_positions"], width)}
    else:
        width, hidden = config["hidden_size"], config["intermediate_size"]
        keys = width // config["num_attention_heads"] * config["num_key_value_heads"]
        layer = {"input_layernorm": (width,), "post_attention_layernorm": (width,)}
        layer |= {f"self_attn.{name}_proj": (keys if name in "kv" else width, width) for name in "qkvo"}
        layer |= {
            "mlp.gate_proj": (hidden, width),
            "mlp.up_proj": (hidden, width),
            "mlp.down_proj": (width, hidden),
        }
        indices = range(config["num_hidden_layers"])
        layers = {f"model.layers.{i}.{name}": shape for i in indices for name, shape in layer.items()}
        biased = [name for name in layers if config.get("attention_bias") and "self_attn" in name]
        shapes = {f"{name}.bias": layers[name][:1] for name in biased}
        layers |= {"model.embed_tokens": (vocabulary, width), "model.norm": (width,)}
        layers |= {} if config.get("tie_word_embeddings") else {"lm_head": (vocabulary, width)}
    return shapes | {f"{name}.weight": shape for name, shape in layers.items()}


def write_folder(
    folder: Path, config: dict[str, Any], kind: str = "gpt-2", dtype: Any = np.float32, shards: int = 1
) -> Path:
    """A Hugging Face folder with random weights and a tokenizer of `kind`."""
    folder.mkdir(exist_ok=True)
    tokenizer, random = train_tokenizer(kind), np.random.default_rng(0)
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"vocab_size": tokenizer.get_vocab_size(), "bos_token_id": 1, "eos_token_id": None} | config
    (folder / "config.json").write_text(json.dumps(config))
    weights = {
        name: random.normal(len(shape) == 1 and name.endswith("weight"), 0.2, shape).astype(dtype)
        for name, shape in weight_shapes(config).items()
    }
    names = [f"model-{i + 1:05}-of-{shards:05}.safetensors" for i in range(shards)]
    files = {name: names[i % shards] if shards > 1 else "model.safetensors" for i, name in enumerate(weights)}
    for file in set(files.values()):
        part = {name: weight for name, weight in weights.items() if files[name] == file}
        safetensors.numpy.save_file(part, folder / file, {"format": "pt"})
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(
            json.dumps({"metadata": {}, "weight_map": files})
        )
    return folder


def read_folder(folder: Path) -> tuple[dict[str, Any], Weights]:
    dtypes = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}
    weights = {
        name: np.frombuffer(tensor["data"], dtypes[tensor["dtype"]])
        .reshape(tensor["shape"])
        .astype(np.float32)
        for file in folder.glob("*.safetensors")
        for name, tensor in safetensors.deserialize(file.read_bytes())
    }
    return json.loads((folder / "config.json").read_text()), weights


def rope_divisors(config: dict[str, Any]) -> npt.NDArray[Any]:
    """What each rotary frequency is divided by, by wavelength as Meta defines it."""
    size, scaling = config["hidden_size"] // config["num_attention_heads"], config.get("rope_scaling") or {}
    if scaling.get("rope_type") != "llama3":
        return np.full(size // 2, scaling.get("factor", 1.0))
    wavelengths = 2 * np.pi * config["rope_theta"] ** (np.arange(0, size, 2) / size)
    low, high, trained = (scaling[key] for key in list(LLAMA3_ROPE)[2:])
    smooth = (trained / wavelengths - low) / (high - low)
    between = 1 / ((1 - smooth) / scaling["factor"] + smooth)
    return np.select(
        [wavelengths < trained / high, wavelengths > trained / low], [1, scaling["factor"]], between
    )


def add_tokenizer(writer: Any, description: dict[str, Any], pre: str) -> None:
    model, added = description["model"], {token["id"]: token for token in description["added_tokens"]}
    texts = {id: text for text, id in model["vocab"].items()} | {
        id: token["content"] for id, token in added.items()
    }
    tokens = [texts[id] for id in range(len(texts))]
    types = [gguf.TokenType.NORMAL] * len(tokens)
    for id, token in added.items():
        types[id] = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    if model.get("byte_fallback"):
        types[3:259] = [gguf.TokenType.BYTE] * 256
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([-float(id) for id in range(len(tokens))])
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(pre)
        writer.add_token_merges(
            [merge if isinstance(merge, str) else " ".join(merge) for merge in model["merges"]]
        )
    writer.add_token_list(tokens)
    writer.add_token_types(types)


def add_settings(writer: Any, config: dict[str, Any]) -> int:
    is_gpt2 = config["model_type"] == "gpt2"
    keys = ["n_layer", "n_embd", "n_head", "n_positions"]
    if not is_gpt2:
        keys = ["num_hidden_layers", "hidden_size", "num_attention_heads", "max_position_embeddings"]
    layers, width, heads, context = (config[key] for key in keys)
    writer.add_block_count(layers)
    writer.add_embedding_length(width)
    writer.add_head_count(heads)
    writer.add_context_length(context)
    writer.add_feed_forward_length(config.get("intermediate_size", 4 * width))
    writer.add_bos_token_id(config["bos_token_id"])
    if config["eos_token_id"] is not None:
        writer.add_eos_token_id(config["eos_token_id"])
    if is_gpt2:
        writer.add_layer_norm_eps(1e-5)
        return int(layers)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    scaling = config.get("rope_scaling") or {}
    if scaling.get("rope_type") == "llama3":
        writer.add_tensor("rope_freqs.weight", rope_divisors(config).astype(np.float32))
    elif scaling:
        writer.add_rope_scaling_type(gguf.RopeScalingType(scaling["rope_type"]))
        writer.add_rope_scaling_factor(scaling["factor"])
    return int(layers)


def write_gguf(
    folder: Path, path: Path, pre: str, format_of: Callable[[str], str] = lambda _: "F32"
) -> Weights:
    """Converts a folder by llama.cpp's conventions; gives its weights as the file has rounded them."""
    config, weights = read_folder(folder)
    family = config["model_type"]
    writer = gguf.GGUFWriter(path, family)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], add_settings(writer, config))
    add_tokenizer(writer, json.loads((folder / "tokenizer.json").read_text()), pre)
    for name, weight in weights.items():
        if name.endswith(".attn.bias"):
            continue
        new_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        turned = family == "gpt2" and new_name.startswith("blk")
        kind = gguf.GGMLQuantizationType[
            format_of(new_name) if weight.ndim == 2 and "position" not in new_name else "F32"
        ]
        data = gguf.quantize(np.ascontiguousarray(weight.T if turned else weight), kind)
        rounded = gguf.dequantize(data, kind)
        weights[name] = rounded.T if turned else rounded
        if "q_proj" in name or "k_proj" in name:
            pairs = config["hidden_size"] // config["num_attention_heads"] // 2
            data = data[np.arange(len(data)).reshape(-1, 2, pairs).swapaxes(1, 2).ravel()]
        writer.add_tensor(new_name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return weights
