"""A three-turn chat with SmolLM2-135M-Instruct, with transformers' greedy replies. As a script, prints it as JSON."""

import json
import sys
from typing import Any

from llm_files import download

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = ["What is the capital of France?", "And of Spain?", "Which of the two did I ask about first?"]
TOKENS = 10


def reference_chat() -> dict[str, Any]:
    import torch
    import transformers

    path = download(SMOLLM)
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(path)
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(path, dtype=torch.float32)
    messages, turns = [], []
    for question in QUESTIONS:
        messages.append({"role": "user", "content": question})
        given = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        tokens = model.generate(**given, max_new_tokens=TOKENS, do_sample=False)[
            0, given["input_ids"].shape[1] :
        ]
        reply = tokenizer.decode(tokens, skip_special_tokens=True)
        messages.append({"role": "assistant", "content": reply})
        turns.append({"user": question, "reply": reply})
    return {"path": str(path), "tokens": TOKENS, "turns": turns}


if __name__ == "__main__":
    json.dump(reference_chat(), sys.stdout)
