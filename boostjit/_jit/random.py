"""Randomness without state: a draw is a hash of what it is for.

Any thread, any machine and a resumed run therefore draw the same number for the same row.
"""

import hashlib

import numpy as np

from boostjit._jit.decorators import Array, inline, kernel, u64

_STRIDE = 0x9E3779B97F4A7C15


def stream_key(*purpose: int | str) -> int:
    """Name a stream of draws, for example `stream_key("bagging", seed, round)`."""
    digest = hashlib.blake2b(repr(purpose).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def skip(key: int, draws: int) -> int:
    """Return the key of the stream that begins at draw number `draws` of this one."""
    return (key + draws * _STRIDE + 2**63) % 2**64 - 2**63


@inline
def random_bits(key: int, position: int) -> int:
    """Return 53 random bits: draw number `position` of the SplitMix64 stream `key`."""
    x = u64(key) + u64(position) * u64(_STRIDE)
    x = (x ^ (x >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> u64(27))) * u64(0x94D049BB133111EB)
    return np.int64((x ^ (x >> u64(31))) >> u64(11))  # type: ignore[return-value]


@inline
def uniform(key: int, position: int) -> float:
    return random_bits(key, position) * 2.0**-53


@kernel
def _fill_uniform(key: int, out: Array) -> None:
    for position in range(len(out)):
        out[position] = uniform(key, position)


def uniforms(key: int, count: int) -> Array:
    out = np.empty(count)
    _fill_uniform(key, out)
    return out


def spread_sample(key: int, population: int, count: int) -> Array:
    """Return `count` ascending positions, one drawn from each equal stretch of the population."""
    if count >= population:
        return np.arange(population)
    bounds = np.arange(count + 1) * population // count
    return bounds[:-1] + (uniforms(key, count) * np.diff(bounds)).astype(np.int64)
