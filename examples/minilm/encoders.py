"""all-MiniLM-L6-v2 on toyc and on ONNX Runtime, each downloaded by name.

Libraries are imported where they are used, so that the benchmark does not count their
memory against an engine that has no need of them.
"""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ONNX_MODEL = "Xenova/all-MiniLM-L6-v2"
SOURCE = Path(__file__).with_name("minilm.toy")

# The length that the model's publishers cut sentences to.
MOST_TOKENS = 256
# The model leaves no size to run time, so lengths are rounded up to keep its compilations few.
LENGTH_STEP = 16

Tokens = NDArray[np.int64]
Vectors = NDArray[np.float32]


def download(model: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(model, file))


def weights_path() -> Path:
    return download(MODEL, "model.safetensors")


def onnx_path() -> Path:
    return download(ONNX_MODEL, "onnx/model.onnx")


def tokenize(sentences: list[str]) -> tuple[Tokens, Tokens]:
    """Gives the token ids, and a mask that is 0 where they are padding."""
    from tokenizers import Padding, Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(download(MODEL, "tokenizer.json"))
    tokenizer.truncation = Truncation(MOST_TOKENS)
    tokenizer.padding = Padding(pad_to_multiple_of=LENGTH_STEP)
    encodings = tokenizer.compile().encode_batch(sentences)
    ids = np.array([each.ids for each in encodings], np.int64)
    return ids, np.array([each.attention_mask for each in encodings], np.int64)


def mapped(weights: Path) -> dict[str, Vectors]:
    """Views of a .safetensors file's f32 tensors. Only what a call touches is loaded.

    Half of this model is a table with a row for each word, and a call needs few of them.
    The safetensors package and toyc's `read` would both copy it all.
    """
    file = np.asarray(np.memmap(weights, mode="r"))
    data_start = 8 + int.from_bytes(file[:8].tobytes(), "little")
    header, data = json.loads(file[8:data_start].tobytes()), file[data_start:]
    return {
        key: data[slice(*info["data_offsets"])].view("<f4").reshape(info["shape"])
        for key, info in header.items()
        if info.get("dtype") == "F32"
    }


class ToyEncoder:
    def __init__(self, weights: Path, threads: int | None = None) -> None:
        import toyc

        self.program = toyc.load(SOURCE, threads=threads)
        self.model = self.program.embed.fill("model", mapped(weights))

    def encode(self, ids: Tokens, mask: Tokens) -> Vectors:
        return np.asarray(self.program.encode(self.model, ids, mask))

    def embed(self, ids: Tokens, mask: Tokens) -> Vectors:
        return np.asarray(self.program.embed(self.model, ids, mask))


class OnnxEncoder:
    def __init__(self, model: Path, threads: int | None = None) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        self.session = onnxruntime.InferenceSession(
            model, options, providers=["CPUExecutionProvider"]
        )

    def encode(self, ids: Tokens, mask: Tokens) -> Vectors:
        segments = np.zeros_like(ids)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": segments}
        return np.asarray(self.session.run(["last_hidden_state"], inputs)[0])

    def embed(self, ids: Tokens, mask: Tokens) -> Vectors:
        total = self.encode(ids, mask).sum(axis=1, where=mask[:, :, np.newaxis] != 0)
        return np.asarray(total / np.linalg.norm(total, axis=-1, keepdims=True))
