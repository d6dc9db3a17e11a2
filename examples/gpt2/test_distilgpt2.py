"""Checks the decoder against NumPy on the published weights, which it downloads."""

import numpy as np
import pytest
import toyc
from decoders import (
    NarrowDecoder,
    NumpyDecoder,
    ToyDecoder,
    continued,
    is_multiplied,
    load_tokenizer,
    load_weights,
    top_k,
)
from ml_dtypes import bfloat16


@pytest.fixture(scope="module")
def weights():
    return load_weights()


@pytest.mark.parametrize("text", ["Hello", "The capital of France is", "Sizes are known only at run time. " * 9])
def test_logits_and_greedy_tokens_match_numpy(weights, text):
    prompt = load_tokenizer().encode(text).ids
    toy, plain = ToyDecoder(weights, len(prompt) + 12), NumpyDecoder(weights)
    for ids in [prompt, [13], [383, 717]]:
        assert np.abs(toy.read(ids) - plain.read(ids)).max() < 1e-3
    assert list(continued(toy, [318], 8)) == list(continued(plain, [318], 8))


def test_a_full_cache_is_an_error(weights):
    with pytest.raises(toyc.Error, match="slice bound 3 is out of range for an axis of size 2"):
        ToyDecoder(weights, 2).read([1, 2, 3])


def test_bf16_weights_give_what_numpy_does_with_the_same_rounding(weights):
    rounded = {key: np.float32(it.astype(bfloat16)) if is_multiplied(key) else it for key, it in weights.items()}
    toy, plain = NarrowDecoder(weights), NumpyDecoder(rounded)
    for ids in [[464, 3139, 286], [4881]]:
        assert np.abs(toy.read(ids) - plain.read(ids)).max() < 1e-3


def test_sampling_draws_the_likeliest_tokens_as_often_as_they_are_likely():
    logits, draw = np.log(np.float32([1, 3, 0.5, 2, 0.9])), top_k(3, 0.5, seed=1)
    shares = np.bincount([draw(logits) for _ in range(4000)], minlength=5) / 4000
    assert shares[2] == shares[4] == 0
    np.testing.assert_allclose(shares, np.array([1, 9, 0, 4, 0]) / 14, atol=0.03)
