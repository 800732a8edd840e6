"""Compares PyTorch's ferrule device with its CPU, on PyTorch's own samples of each operator.

python tests/python/operator_samples.py DEVICE [--samples N] [--every N] [--only NAME ...]
"""

import argparse
import itertools
import sys
import warnings
from collections import Counter

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

import ferrule as fr
import ferrule.torch

# Their values are whatever the memory held.
UNINITIALISED = {
    "empty",
    "empty_like",
    "empty_permuted",
    "empty_strided",
    "new_empty",
    "new_empty_strided",
}


def moved(value, device):
    """With the same strides, and the same memory around it."""
    if isinstance(value, str | torch.device) and str(value) == "cpu":
        return device
    if not isinstance(value, torch.Tensor):
        return value
    if value.layout != torch.strided:
        return value.to(device)
    whole = torch.empty(0, dtype=value.dtype).set_(value.untyped_storage()).to(device, copy=True)
    own = whole.as_strided(value.shape, value.stride(), value.storage_offset())
    return own.requires_grad_(value.requires_grad)


def widened(value):
    is_float = isinstance(value, torch.Tensor) and value.dtype == torch.float32
    return value.detach().double().requires_grad_(value.requires_grad) if is_float else value


def call(operator, sample, device, variant=None, **more):
    first, rest, named = tree_map(
        lambda value: moved(value, device), (sample.input, sample.args, sample.kwargs)
    )
    if operator.name == "tensor_split":  # its indices belong on the CPU
        rest = sample.args
    torch.manual_seed(0)
    result = (variant or operator)(first, *rest, **named, **more)
    return result, (first, rest, named)


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def compare(got, expected):
    for ours, theirs in zip(tree_leaves(got), tree_leaves(expected), strict=True):
        if isinstance(theirs, torch.Tensor):
            # Sums in another order differ by a share of their largest terms.
            scale = (
                theirs.detach().abs().nan_to_num(0, 0, 0).max().item()
                if theirs.is_floating_point() and theirs.numel()
                else 0
            )
            loose = (
                {"rtol": 1e-4, "atol": 1e-5 * max(1, min(scale, 100))}
                if theirs.dtype in (torch.float32, torch.complex64)
                else {}
            )
            torch.testing.assert_close(ours.cpu(), theirs, equal_nan=True, **loose)
        elif isinstance(theirs, int | float | complex):
            torch.testing.assert_close(ours, theirs, equal_nan=True)


def gradients(result, inputs):
    results = [own for own in tensors_in(result) if own.requires_grad]
    sources = [own for own in tensors_in(inputs) if own.requires_grad]
    weights = [torch.linspace(1, 2, own.numel()).reshape(own.shape).to(own) for own in results]
    return (
        torch.autograd.grad(results, sources, weights, allow_unused=True)
        if results and sources
        else ()
    )


def has_unsorted_edges(operator, sample):
    edges = tensors_in((sample.args, sample.kwargs.get("bins")))
    return operator.name.startswith("histogram") and any((own.diff() < 0).any() for own in edges)


@torch.no_grad()
def check_in_place(operator, sample, device):
    try:
        _, expected = call(operator, sample, torch.device("cpu"), operator.inplace_variant)
    except Exception:
        return
    compare(call(operator, sample, device, operator.inplace_variant)[1][0], expected[0])


def check_sample(operator, sample, device, variants):
    try:
        expected, their_inputs = call(operator, sample, torch.device("cpu"))
    except Exception:
        return
    before = Counter(ferrule.torch.fallbacks()), Counter(fr.fallbacks())
    got, inputs = call(operator, sample, device)
    is_native = before == (Counter(ferrule.torch.fallbacks()), Counter(fr.fallbacks()))
    if operator.name in UNINITIALISED:
        assert (got.shape, got.stride(), got.dtype) == (
            expected.shape,
            expected.stride(),
            expected.dtype,
        )
        return is_native
    if (
        operator.name == "topk" and got[0].ndim
    ):  # PyTorch leaves open which of equal values it takes
        axis = (*sample.args, -1)[1]
        compare((got[0], inputs[0].gather(axis, got[1])), (expected[0], expected[0]))
        return is_native
    compare(got, expected)
    compare(tensors_in(inputs), tensors_in(their_inputs))
    if "gradients" in variants and operator.supports_autograd:
        try:
            theirs = gradients(expected, their_inputs)
        except Exception:
            return is_native
        ours = gradients(got, inputs)
        try:
            compare(ours, theirs)
        except AssertionError:  # The CPU's own rounding may be the greater, so float64 decides.
            exact = gradients(*call(operator, sample.transform(widened), torch.device("cpu")))
            compare(ours, [None if own is None else own.float() for own in exact])
    if "in-place" in variants and operator.inplace_variant and not sample.broadcasts_input:
        check_in_place(operator, sample, device)
    if "out" in variants and operator.supports_out and isinstance(expected, torch.Tensor):
        outs = [torch.empty(0, dtype=expected.dtype, device=place) for place in (device, "cpu")]
        with torch.no_grad():
            try:
                call(operator, sample, outs[1].device, out=outs[1])
            except Exception:
                return is_native
            call(operator, sample, device, out=outs[0])
        compare(*outs)
    return is_native


def judge(operator, device, most_samples, variants, dtypes):
    """ "native" if no sample fell back, "fallback", or what failed; or None with no samples."""
    verdicts = set()
    for dtype in {getattr(torch, name) for name in dtypes} & operator.supported_dtypes("cpu"):
        torch.manual_seed(0)
        learns = "gradients" in variants and dtype.is_floating_point and operator.supports_autograd
        samples = operator.sample_inputs("cpu", dtype, requires_grad=learns)
        for sample in itertools.islice(samples, most_samples):
            if has_unsorted_edges(operator, sample):
                continue
            try:
                verdicts.add(check_sample(operator, sample, device, variants))
            except AssertionError as error:
                return f"wrong: {dtype}: {error}"
            except Exception as error:
                return f"refused: {dtype}: {error!r}"
    return "fallback" if False in verdicts else "native" if True in verdicts else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", help="one of Ferrule's, such as opencl:0")
    parser.add_argument("--samples", type=int, help="the most for each operator and type")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth operator")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--also", nargs="+", choices=["gradients", "in-place", "out"], default=[])
    parser.add_argument("--dtypes", nargs="+", default=["float32", "int64"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    device, counts = ferrule.torch.device(options.device), Counter()
    for operator in op_db[:: options.every]:
        if options.only and operator.name not in options.only:
            continue
        print(operator.full_name, end=" ", flush=True)
        verdict = (
            judge(operator, device, options.samples, options.also, options.dtypes) or "no samples"
        )
        print(" ".join(verdict.split())[:300])
        counts[verdict.partition(":")[0]] += 1
    print(dict(counts))
    sys.exit(counts["wrong"] > 0)


if __name__ == "__main__":
    main()
