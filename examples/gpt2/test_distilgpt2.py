"""Checks the decoder against NumPy on the published weights, which it downloads."""

import numpy as np
import pytest
import toyc
from decoders import NumpyDecoder, ToyDecoder, greedy, load_tokenizer, load_weights


@pytest.fixture(scope="module")
def weights():
    return load_weights()


@pytest.mark.parametrize("text", ["Hello", "The capital of France is", "Sizes are known only at run time. " * 9])
def test_logits_and_greedy_tokens_match_numpy(weights, text):
    prompt = load_tokenizer().encode(text).ids
    toy, plain = ToyDecoder(weights, len(prompt) + 12), NumpyDecoder(weights)
    for ids in [prompt, [13], [383, 717]]:
        assert np.abs(toy.read(ids) - plain.read(ids)).max() < 1e-3
    assert list(greedy(toy, [318], 8)) == list(greedy(plain, [318], 8))


def test_a_full_cache_is_an_error(weights):
    with pytest.raises(toyc.Error, match="slice bound 3 is out of range for an axis of size 2"):
        ToyDecoder(weights, 2).read([1, 2, 3])
