"""The Fourier transforms, against NumPy's."""

import numpy as np
import pytest
from toy_and_numpy import agrees, function, in_toy, sample

import toyc


@pytest.mark.parametrize("element", ["c64", "c128"])
def test_every_length_is_accurate(element):
    fft = function("return fft(x);", {"x": np.zeros(2)}, run_time=True)
    for length in [*range(1, 140), 1000, 1009, 47 * 47, 53 * 47, 6000, 2**14, 65537]:
        x = sample(length, element, length)
        expected = np.fft.fft(x.astype(np.complex128))
        error = np.linalg.norm(fft(x) - expected) / np.linalg.norm(expected)
        assert error < 10 * np.finfo(x.dtype).eps, length


@pytest.mark.parametrize(
    "expression",
    [
        "fft(x, axis=0), ifft(x * 1j), fft(x, 4), fft(x, n=9)",
        'fft(x, norm="ortho"), ifft(x, norm="forward")',
        "rfft(x), rfft(x, 5, axis=0), irfft(rfft(x)), irfft(rfft(x), 5)",
        "fft2(x), ifft2(x, [4, 5])",
    ],
)
def test_axes_lengths_and_scales(expression):
    agrees(expression, x=sample((19, 6)))


@pytest.mark.parametrize("shape", [(1, 360), (2, 53), (9, 2250)])
def test_each_method_with_fixed_sizes(shape):
    x = sample(shape, "c128")
    np.testing.assert_allclose(in_toy("fft(x)", x=x), np.fft.fft(x), atol=1e-10)


def test_a_transform_of_nothing_is_refused():
    assert in_toy("fft(x)", x=np.zeros((0, 4))).shape == (0, 4)
    with pytest.raises(toyc.Error, match="at least one point"):
        in_toy("fft(x)", x=np.zeros(0))
