"""treadle-llm on pretrained models, against transformers and llama.cpp."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tokenizers

import llm_reference
from llm_files import (
    GPT2,
    LLAMA,
    LLAMA3_ROPE,
    TEXTS,
    llm_output,
    llm_stats,
    llm_tokens,
    read_folder,
    run_llm,
    write_folder,
    write_gguf,
)
from support import BUILD, ROOT

pytestmark = pytest.mark.slow

DISTILGPT2, FULL_GPT2, SMOLLM = (
    "distilbert/distilgpt2",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
)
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


@functools.cache
def download(name: str) -> Path:
    import huggingface_hub

    files = ["config.json", "generation_config.json", "tokenizer*.json", "model.safetensors"]
    return Path(huggingface_hub.snapshot_download(name, allow_patterns=files))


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


def llama_cpp(program: str) -> Path:
    found = shutil.which(program, path=f"{ROOT}/.deps/llama.cpp/bin{os.pathsep}{os.environ['PATH']}")
    assert found, f"{program} is not on PATH; `make llama-cpp` installs it from conda-forge"
    return Path(found)


def run_llama_cpp(program: str, *options: Any) -> str:
    done = subprocess.run([llama_cpp(program), *map(str, options)], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    return (done.stdout + done.stderr).decode(errors="replace")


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
def test_transformers_agrees_on_random_models_that_it_saves(tmp_path: Path, config: dict[str, Any]) -> None:
    import torch

    folder, tokens = write_folder(tmp_path / "ours", config), list(range(100, 180))
    model = load_in_torch(folder)
    expected = model(torch.tensor([tokens])).logits[0].detach().numpy()
    np.testing.assert_allclose(llm_reference.logits(*read_folder(folder), tokens), expected, atol=1e-3)

    model.save_pretrained(tmp_path / "theirs")
    shutil.copy(folder / "tokenizer.json", tmp_path / "theirs")
    options = ("--perplexity", "--context", 128, "--prompt", PASSAGE)
    assert llm_output(tmp_path / "theirs", *options) == llm_output(folder, *options)


@pytest.mark.parametrize(
    ("name", "mixture"),
    [
        pytest.param(SMOLLM, "Q4_0", marks=pytest.mark.runs_on("cpu")),
        pytest.param(SMOLLM, "Q4_K_M", marks=pytest.mark.runs_on("cpu")),
        pytest.param(DISTILGPT2, "Q3_K_M", marks=pytest.mark.runs_on("cpu")),
    ],
)
def test_perplexity_is_within_a_hundredth_of_llama_cpps(name: str, mixture: str, converted: Any) -> None:
    model = converted(name).with_suffix(f".{mixture}.gguf")
    run_llama_cpp("llama-quantize", converted(name), model, mixture, 2)
    output = run_llama_cpp("llama-perplexity", "-m", model, "-c", 128, "-b", 128, "-t", 1, "-p", PASSAGE)
    expected = float(re.findall(r"Final estimate: PPL = ([\d.]+)", output)[0])
    ours = float(llm_output(model, "--perplexity", "--context", 128, "--prompt", PASSAGE))
    print(f"{name} {mixture}: {ours} against {expected}")
    assert ours == pytest.approx(expected, rel=0.01)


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
