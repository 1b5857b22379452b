"""Counter-based random numbers: each draw is a hash of a random key and a position.

There is no generator state. Any thread, any worker and a continued training run therefore draw
the same number for the same row.
"""

import hashlib

import numpy as np

from boostjit._jit.decorators import Array, inline, kernel, u64

# What SplitMix64 adds to its state for each draw.
_SPLITMIX_INCREMENT = 0x9E3779B97F4A7C15


def random_key(*purpose: int | str) -> int:
    """Return the int64 random key for a purpose, as in `stream_key("bagging", seed, iteration)`.

    The arguments seed the model: changing a string at a call site changes what is trained.
    """
    digest = hashlib.blake2b(repr(purpose).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def advance_key(key: int, draws: int) -> int:
    """Return the key whose draw at position 0 is the draw of `key` at position `draws`."""
    advanced = key + draws * _SPLITMIX_INCREMENT
    return (advanced + 2**63) % 2**64 - 2**63  # wrapped to int64


@inline
def random_bits(key: int, position: int) -> int:
    """Return 53 random bits: the draw at `position` of SplitMix64, seeded with `key`."""
    x = u64(key) + u64(position) * u64(_SPLITMIX_INCREMENT)
    x = (x ^ (x >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> u64(27))) * u64(0x94D049BB133111EB)
    return np.int64((x ^ (x >> u64(31))) >> u64(11))  # type: ignore[return-value]


@inline
def uniform(key: int, position: int) -> float:
    """Return the draw at `position` as a uniform float in [0, 1)."""
    return random_bits(key, position) * 2.0**-53


def uniforms(key: int, count: int) -> Array:
    """Return the first `count` draws as uniform floats in [0, 1)."""
    out = np.empty(count)
    _fill_uniform(key, out)
    return out


@kernel
def _fill_uniform(key: int, out: Array) -> None:
    for position in range(len(out)):
        out[position] = uniform(key, position)


def stratified_sample(key: int, population: int, count: int) -> Array:
    """Return a stratified sample of `range(population)`, in ascending order.

    One position is drawn from each of `count` ranges of equal length. If `count` isn't less than
    `population`, all positions are returned.
    """
    if count >= population:
        return np.arange(population)
    bounds = np.arange(count + 1) * population // count
    offsets = (uniforms(key, count) * np.diff(bounds)).astype(np.int64)
    return bounds[:-1] + offsets
