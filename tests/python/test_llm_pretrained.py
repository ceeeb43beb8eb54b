"""treadle-llm on pretrained models, against transformers and llama.cpp."""

import ctypes
import functools
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import pytest
import tokenizers

import llm_reference
import treadle as td
from llm_chat import QUESTIONS, SMOLLM, TOKENS, reference_chat
from llm_files import (
    GPT2,
    LLAMA,
    LLAMA3_ROPE,
    TEXTS,
    download,
    llama_cpp,
    llm_output,
    llm_stats,
    llm_tokens,
    perplexities,
    read_folder,
    run_llama_cpp,
    run_llm,
    write_folder,
    write_gguf,
)
from support import BUILD, ROOT

pytestmark = pytest.mark.slow

DISTILGPT2, FULL_GPT2 = "distilbert/distilgpt2", "openai-community/gpt2"
ACCENTS, CODE, SPACES = "Le café était déjà", "def add(a, b):\n    return", "one   two    three     four"
PASSAGE = """A loom holds one set of threads under tension while a second set is passed over and under them.
The first set is called the warp, and the second is the weft. On the oldest looms the weaver lifted each
warp thread by hand, which was slow, and a single blanket could take most of a winter. Later looms tied
the threads to frames that could be raised with the feet, so that both hands were free to throw the
shuttle from one side to the other. A skilled worker could then make several yards of plain cloth in a
day. Patterns were harder, because every row needed a different choice of threads, and for a long time
a child sat on top of the loom to pull the right cords. In the end the child was replaced by a chain of
punched cards, one card for each row of the design. The cards could be stored, copied and sold, and the
same machine could weave flowers in the morning and birds in the afternoon. People who built the first
calculating machines noticed this, and they borrowed the cards for numbers instead of flowers. It is
often said that the history of the computer begins in the workshops of the silk trade, and although that
is too simple, it is not far from the truth."""


def load_in_torch(folder: Path) -> Any:
    import torch
    import transformers

    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()


@functools.cache
def transformers_text(name: str, prompt: str, count: int) -> str:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(download(name))
    given = tokenizer(prompt, return_tensors="pt")
    tokens = load_in_torch(download(name)).generate(**given, max_new_tokens=count, do_sample=False)
    new_tokens = tokens[0, given["input_ids"].shape[1] :]
    return str(tokenizer.decode(new_tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False))


@pytest.fixture(scope="module")
def converted(tmp_path_factory: pytest.TempPathFactory) -> Any:
    """Gives a pretrained model's F16 GGUF file."""
    folder = tmp_path_factory.mktemp("gguf")

    @functools.cache
    def convert(name: str) -> Path:
        path = folder / f"{Path(name).name}.gguf"
        write_gguf(download(name), path, "smollm" if name == SMOLLM else "gpt-2", lambda _: "F16")
        return path

    yield convert
    shutil.rmtree(folder)


@pytest.mark.parametrize(
    ("name", "prompt"),
    [
        pytest.param(DISTILGPT2, ACCENTS, marks=pytest.mark.runs_on("baseline")),
        pytest.param(DISTILGPT2, CODE, marks=pytest.mark.runs_on("gpu")),
        pytest.param(DISTILGPT2, SPACES, marks=pytest.mark.runs_on("cpu")),
        pytest.param(FULL_GPT2, f"{SPACES}\n{ACCENTS}\n{CODE}", marks=pytest.mark.runs_on("baseline")),
        pytest.param(SMOLLM, "The capital of France is", marks=pytest.mark.runs_on("gpu", "baseline")),
    ],
)
def test_greedy_text_is_that_of_transformers_in_little_memory(name: str, prompt: str) -> None:
    done = run_llm(download(name), "--prompt", prompt, "--tokens", 8, "--temperature", 0, "--stats")
    stats = llm_stats(done)
    assert done.stdout.decode() == transformers_text(name, prompt, 8)
    assert stats["held"] <= 1.15 * (stats["of weights"] + stats["of cache"])


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("name", [DISTILGPT2, SMOLLM])
def test_tokens_are_those_of_the_models_tokenizer(name: str, converted: Any) -> None:
    """Not AutoTokenizer's: transformers 5 leaves out the split at digits in SmolLM2's tokenizer.json."""
    text = "<|endoftext|>".join(
        [*TEXTS, PASSAGE, "<|im_start|>user\n", (ROOT / "tools/llm/main.c").read_text()]
    )
    expected = tokenizers.Tokenizer.from_file(str(download(name) / "tokenizer.json")).encode(text).ids
    assert llm_tokens(download(name), text) == expected
    assert llm_tokens(converted(name), text) == expected


@pytest.mark.runs_on("cpu")
def test_sentencepiece_tokens_are_those_of_llama_cpp(tmp_path: Path) -> None:
    write_gguf(write_folder(tmp_path / "folder", LLAMA, "legacy"), tmp_path / "model.gguf", "")
    text = "".join(TEXTS).replace("\u2581", "")
    output = run_llama_cpp(
        "llama-tokenize", "-m", tmp_path / "model.gguf", "--ids", "--no-escape", "-p", text
    )
    assert llm_tokens(tmp_path / "model.gguf", text) == json.loads(output.splitlines()[0])


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize(
    "config",
    [
        GPT2,
        LLAMA | {"rope_scaling": LLAMA3_ROPE},
        LLAMA | {"rope_scaling": {"rope_type": "linear", "factor": 4.0}, "attention_bias": True},
    ],
)
def test_the_quick_suites_reference_agrees_with_transformers(tmp_path: Path, config: dict[str, Any]) -> None:
    import torch

    folder, tokens = write_folder(tmp_path, config), list(range(100, 180))
    expected = load_in_torch(folder)(torch.tensor([tokens])).logits[0].detach().numpy()
    np.testing.assert_allclose(llm_reference.logits(*read_folder(folder), tokens), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "mixture"),
    [
        pytest.param(SMOLLM, "Q4_K_M", marks=pytest.mark.runs_on("cpu")),
        pytest.param(DISTILGPT2, "Q3_K_M", marks=pytest.mark.runs_on("cpu")),
    ],
)
def test_perplexity_is_llama_cpps(name: str, mixture: str, converted: Any) -> None:
    """On passes of this length, llama.cpp unpacks the weights to float32 too. Its GELU goes through float16."""
    model = converted(name).with_suffix(f".{mixture}.gguf")
    run_llama_cpp("llama-quantize", converted(name), model, mixture, 2)
    ours, theirs = perplexities(model, 128, PASSAGE)
    print(f"{name} {mixture}: {ours} against {theirs}")
    assert ours == pytest.approx(theirs, rel=2e-5 if name == SMOLLM else 2e-4)


@pytest.mark.runs_on("cpu")
def test_a_model_converted_by_name_chats_and_runs_in_llama_cpp(tmp_path: Path) -> None:
    model = tmp_path / "model.gguf"
    subprocess.run(
        [BUILD / "bin/treadle", "convert", SMOLLM, model, "--as-model", "--dtype", "q4_k"], check=True
    )
    dtypes = {
        name: entry.dtype for name, entry in td.File(model).entries.items() if name.startswith("blk.0.ffn")
    }
    assert dtypes == {
        "blk.0.ffn_norm.weight": "float32",
        "blk.0.ffn_gate.weight": "q5_0",
        "blk.0.ffn_up.weight": "q5_0",
        "blk.0.ffn_down.weight": "q4_k",
    }
    messages = [{"role": "user", "content": QUESTIONS[0]}]
    assert td.llm.Model(model).encode_chat(messages) == td.llm.Model(SMOLLM).encode_chat(messages)
    assert "".join(td.llm.load(model).chat(messages, temperature=0)) == "The capital of France is Paris."
    ours, theirs = perplexities(model, 128, PASSAGE)
    print(f"q4_k: {ours} against {theirs}")
    assert ours == pytest.approx(theirs, rel=2e-5)


@pytest.mark.runs_on("cpu", "gpu")
@pytest.mark.parametrize("name", ["Q4_K", "Q5_K", "Q6_K"])
def test_k_formats_are_as_close_to_real_weights_as_llama_cpps(name: str) -> None:
    weights = td.load(download(SMOLLM), "model.layers.7.mlp.down_proj.weight")[:64]
    values, kind = np.asarray(td.astype(weights, td.float32)), gguf.GGMLQuantizationType[name]
    ours = np.asarray(td.quantize(weights, name).view(td.uint8))
    theirs = np.empty_like(ours)
    ggml = ctypes.CDLL(
        str(min((llama_cpp("llama-quantize").resolve().parents[1] / "lib").glob("libggml-base.*")))
    )
    getattr(ggml, f"quantize_row_{name[:2].lower()}_K_ref")(
        values.ctypes, theirs.ctypes, ctypes.c_int64(values.size)
    )
    errors = [np.linalg.norm(gguf.dequantize(blocks, kind) - values) for blocks in (ours, theirs)]
    print(f"{name}: {errors[0] / errors[1]:.4f} of llama.cpp's error")
    assert errors[0] <= 1.01 * errors[1]


@pytest.mark.runs_on("cpu")
def test_three_turns_give_transformers_text_from_c_python_and_the_command() -> None:
    replies = [turn["reply"] for turn in reference_chat()["turns"]]
    model, messages = td.llm.load(SMOLLM), []
    for question in QUESTIONS:
        messages.append({"role": "user", "content": question})
        messages.append(
            {"role": "assistant", "content": "".join(model.chat(messages, tokens=TOKENS, temperature=0))}
        )
    assert [message["content"] for message in messages[1::2]] == replies
    lines = "".join(f"{reply}\n" for reply in replies)
    assert subprocess.check_output([BUILD / "bin/examples/chat", SMOLLM, *QUESTIONS], text=True) == lines
    options = ("--chat", "--tokens", TOKENS, "--temperature", 0)
    assert llm_output(Path(SMOLLM), *options, input="\n".join(QUESTIONS).encode()) == lines


@pytest.mark.runs_on("gpu")
def test_the_benchmarks_logits_are_those_of_llama_cpp() -> None:
    libraries = llama_cpp("llama-quantize").resolve().parents[1] / "lib"
    command = [
        sys.executable,
        ROOT / "bench/decode/compare.py",
        "--program",
        BUILD / "bin/treadle-decode-bench",
    ]
    command += [
        "--llama-cpp",
        libraries,
        "--tokens=2",
        "--prompt=9",
        "--depth=600",
        "--runs=1",
        "tiny:f16",
        "tiny:q4_0",
        "tiny:q4_k",
    ]
    lines = subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout.splitlines()
    assert [json.loads(line)["agrees"] for line in lines] == [True] * 3
