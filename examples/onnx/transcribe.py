"""From speech to text, with the published ONNX files of whisper-tiny.

pip install huggingface_hub soundfile tokenizers
python examples/onnx/transcribe.py speech.wav

A longer recording is taken 30 seconds at a time, so a word at a cut may be lost.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import treadle as td

MODEL = "Xenova/whisper-tiny"
RATE, CLIP = 16_000, 30 * 16_000
FRAME, HOP, BANDS = 400, 160, 80
MOST_TOKENS = 224


def read_sound(path: Path) -> td.Array:
    """One channel at 16 kHz."""
    channels, rate = soundfile.read(path, dtype="float32", always_2d=True)
    sound, length = td.mean(td.asarray(channels), axis=1), len(channels) * RATE // rate
    if rate == RATE or not length:
        return sound[:length]
    return td.fft.irfft(td.fft.rfft(sound, norm="forward"), n=length, norm="forward")


def mel_filters() -> td.Array:
    """Triangles of equal area on Slaney's mel scale, which is linear up to 15 mels, or 1 kHz."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, BANDS + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * step))
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    hertz = np.fft.rfftfreq(FRAME, 1 / RATE)
    return td.asarray([np.interp(hertz, at, [0, 2 / (at[2] - at[0]), 0]) for at in corners], dtype=td.float32)


def log_mel(clip: td.Array) -> td.Array:
    """What the encoder takes: (1, 80, 3000)."""
    clip = td.concat([clip, td.zeros(CLIP - clip.size, dtype=td.float32)])
    frames = clip[
        abs(td.arange(0, CLIP, HOP)[:, None] + td.arange(-FRAME // 2, FRAME // 2)).clip(max=CLIP - 1)
    ]
    power = abs(td.fft.rfft(frames * np.hanning(FRAME + 1)[:-1].astype(np.float32))) ** 2
    levels = td.log10(td.maximum(mel_filters() @ power.T, 1e-10))
    return (td.maximum(levels, td.max(levels) - 8)[None] + 4) / 4


class Whisper:
    def __init__(self) -> None:
        self.encoder = td.onnx.load(hf_hub_download(MODEL, "onnx/encoder_model.onnx"))
        self.decoder = td.onnx.load(hf_hub_download(MODEL, "onnx/decoder_model_merged.onnx"))
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        self.config = json.loads(Path(hf_hub_download(MODEL, "generation_config.json")).read_bytes())

    def step(self, feed: dict[str, td.Array], tokens: list[int]) -> td.Array:
        """The logits of the next token. The keys and values of those so far stay in `feed`, on the device."""
        is_first = len(feed) == 1
        for name, value in self.decoder.inputs.items():
            if is_first and name.startswith("past_key_values") and value.shape:
                heads, features = (length for length in value.shape if isinstance(length, int))
                feed[name] = td.zeros((1, heads, 0, features), dtype=td.float32)
        outputs = self.decoder.run(feed, input_ids=[tokens], use_cache_branch=[not is_first])
        for name, cache in outputs.items():
            if name.startswith("present") and (is_first or ".decoder." in name):
                feed[name.replace("present", "past_key_values")] = cache
        td.eval(logits := outputs["logits"][0, -1], *feed.values())
        return logits

    def transcribe(self, clip: td.Array) -> str:
        config, end = self.config, self.config["eos_token_id"]
        feed = {"encoder_hidden_states": self.encoder.run(input_features=log_mel(clip))["last_hidden_state"]}
        languages = list(config["lang_to_id"].values())
        language = languages[int(td.argmax(self.step(feed, [config["decoder_start_token_id"]])[languages]))]
        logits = self.step(
            feed, [language, config["task_to_id"]["transcribe"], config["no_timestamps_token_id"]]
        )
        tokens: list[int] = []
        while len(tokens) < MOST_TOKENS and (token := int(td.argmax(logits[: end + 1]))) != end:
            tokens.append(token)
            logits = self.step(feed, [token])
        return str(self.tokenizer.decode(tokens)).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes down what a recording says.")
    parser.add_argument("recording", type=Path, help="WAV, FLAC, Ogg or MP3")
    try:
        sound = read_sound(parser.parse_args().recording)
    except soundfile.SoundFileError as error:
        sys.exit(str(error))
    whisper = Whisper()
    for start in range(0, sound.size, CLIP):
        print(whisper.transcribe(sound[start : start + CLIP]), flush=True)


if __name__ == "__main__":
    main()
