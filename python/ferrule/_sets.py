"""The set functions. Values come sorted, and each NaN is distinct."""

from typing import NamedTuple

from ferrule._core import Array, unique


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_all(x: Array, /) -> UniqueAll:
    """The distinct values, where each first occurs, which each element is, and their counts."""
    return UniqueAll(*unique(x, indices=True, inverse=True, counts=True))


def unique_counts(x: Array, /) -> UniqueCounts:
    """The distinct values, and how often each occurs."""
    return UniqueCounts(*unique(x, indices=False, inverse=False, counts=True)[::3])


def unique_inverse(x: Array, /) -> UniqueInverse:
    """The distinct values, and which of them each element is."""
    return UniqueInverse(*unique(x, indices=False, inverse=True, counts=False)[::2])


def unique_values(x: Array, /) -> Array:
    """The distinct values."""
    return unique(x, indices=False, inverse=False, counts=False)[0]
