"""Checks the encoder against ONNX Runtime on the published weights, which it downloads."""

import numpy as np
import pytest
from encoders import OnnxEncoder, ToyEncoder, onnx_path, tokenize, weights_path
from rank import QUERY, SENTENCES, rank

LONG = "A compiler turns what people write into what machines run. " * 10


@pytest.mark.parametrize("sentences", [[QUERY], [*SENTENCES, "", "Grüße, 世界!", LONG]])
def test_matches_onnx_runtime(sentences):
    toy, onnx = ToyEncoder(weights_path()), OnnxEncoder(onnx_path())
    ids, mask = tokenize(sentences)
    assert np.abs(toy.embed(ids, mask) - onnx.embed(ids, mask)).max() < 1e-4
    token_errors = np.abs(toy.encode(ids, mask) - onnx.encode(ids, mask))
    assert token_errors[mask != 0].max() < 1e-4


def test_reading_the_file_gives_what_mapping_it_does():
    toy = ToyEncoder(weights_path())
    np.testing.assert_equal(toy.program.embed.read("model", weights_path()), toy.model)


def test_ranks_by_meaning():
    _, closest = rank(QUERY, SENTENCES)[0]
    assert closest.startswith("Profile the code")
