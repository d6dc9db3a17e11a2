"""distilgpt2 on toyc and on NumPy. Each reads some tokens, remembers them, and gives the logits of the next."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import toyc
from huggingface_hub import hf_hub_download
from ml_dtypes import bfloat16
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Tokenizer

MODEL = "distilbert/distilgpt2"
PROGRAM = toyc.load(Path(__file__).with_name("gpt2.toy"))
LAYERS, HEADS, HEAD_SIZE = 6, 12, 64
# The model has an embedding for this many positions.
MOST_TOKENS = 1024

Floats = NDArray[np.float32]
Weights = dict[str, Floats]


def load_tokenizer() -> CompiledTokenizer:
    return Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()


def load_weights() -> Weights:
    """Reads the published file, in which every tensor is float32."""
    with open(hf_hub_download(MODEL, "model.safetensors"), "rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = np.fromfile(file, np.uint8)
    header.pop("__metadata__", None)
    return {key: data[slice(*it["data_offsets"])].view(np.float32).reshape(it["shape"]) for key, it in header.items()}


class Decoder(Protocol):
    filled: int

    def read(self, ids: Sequence[int]) -> Floats: ...


def empty_cache(slots: int) -> Floats:
    return np.zeros((LAYERS, 2, HEADS, slots, HEAD_SIZE), np.float32)


class ToyDecoder:
    """One compilation serves every number of tokens and of slots."""

    step = PROGRAM.step

    def __init__(self, weights: Weights, slots: int = MOST_TOKENS) -> None:
        self.model = self.step.fill("model", weights)
        self.cache = empty_cache(slots)
        self.filled = 0

    def read(self, ids: Sequence[int]) -> Floats:
        logits, _ = self.step(self.model, self.cache, np.array(ids, np.int64), self.filled, out=(None, self.cache))
        self.filled += len(ids)
        return np.asarray(logits, np.float32)


class NarrowDecoder(ToyDecoder):
    """Rounds the weights that are multiplied to bf16."""

    step = toyc.load(Path(__file__).with_name("gpt2_bf16.toy")).step

    def __init__(self, weights: Weights, slots: int = MOST_TOKENS) -> None:
        narrow = {key: tensor.astype(bfloat16) for key, tensor in weights.items() if is_multiplied(key)}
        super().__init__(weights | narrow, slots)


def is_multiplied(key: str) -> bool:
    return key.endswith(("wte.weight", "c_attn.weight", "c_proj.weight", "c_fc.weight"))


class NumpyDecoder:
    def __init__(self, weights: Weights, slots: int = MOST_TOKENS) -> None:
        self.weights = {key.removeprefix("transformer."): tensor for key, tensor in weights.items()}
        self.cache = empty_cache(slots)
        self.filled = 0

    def linear(self, name: str, x: Floats) -> Floats:
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def normalize(self, name: str, x: Floats) -> Floats:
        centred = x - x.mean(-1, keepdims=True)
        scaled: Floats = centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + np.float32(1e-5))
        return scaled * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def attend(self, layer: int, projected: Floats) -> Floats:
        start, end = self.filled, self.filled + len(projected)
        parts = projected.reshape(len(projected), 3, HEADS, HEAD_SIZE).transpose(1, 2, 0, 3)
        self.cache[layer, :, :, start:end] = parts[1:]
        keys, values = self.cache[layer, :, :, :end]
        scores = parts[0] @ keys.transpose(0, 2, 1) / np.float32(np.sqrt(HEAD_SIZE))
        scores[:, np.arange(end) > np.arange(start, end)[:, None]] = -np.inf
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed: Floats = (shares / shares.sum(-1, keepdims=True)) @ values
        return mixed.transpose(1, 0, 2).reshape(len(projected), -1)

    def read(self, ids: Sequence[int]) -> Floats:
        words = self.weights["wte.weight"]
        x = words[list(ids)] + self.weights["wpe.weight"][self.filled : self.filled + len(ids)]
        for layer in range(LAYERS):
            projected = self.linear(f"h.{layer}.attn.c_attn", self.normalize(f"h.{layer}.ln_1", x))
            x = x + self.linear(f"h.{layer}.attn.c_proj", self.attend(layer, projected))
            wide = self.linear(f"h.{layer}.mlp.c_fc", self.normalize(f"h.{layer}.ln_2", x))
            gate = np.tanh(np.float32(np.sqrt(2 / np.pi)) * (wide + np.float32(0.044715) * wide * wide * wide))
            x = x + self.linear(f"h.{layer}.mlp.c_proj", wide * (1 + gate) / 2)
        self.filled += len(ids)
        return words @ self.normalize("ln_f", x[-1])


def likeliest(logits: Floats) -> int:
    return int(logits.argmax())


def top_k(k: int, temperature: float, seed: int | None = None) -> Callable[[Floats], int]:
    keys = np.random.default_rng(seed)
    return lambda logits: int(PROGRAM.sample(logits, min(k, len(logits)), temperature, keys.integers(2**63)))


def continued(
    decoder: Decoder, prompt: Sequence[int], count: int, choose: Callable[[Floats], int] = likeliest
) -> Iterator[int]:
    for _ in range(count):
        prompt = [choose(decoder.read(prompt))]
        yield prompt[0]
