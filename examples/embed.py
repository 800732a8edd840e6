"""Semantic search with a sentence encoder that runs wholly on Ferrule's arrays."""

import argparse
import statistics
import sys
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

import checkpoint
import ferrule as fr
from baseline import NUMPY
from bert import Encoder, Model, ferrule_on

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
QUERY = "How can I make my model run faster?"
TEXT = Path(__file__).with_name("sentences.txt")

# A long file is searched whole, and compared with float32 on a sample.
MOST_COMPARED = 200


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="a BERT-style name on the hub, or a folder")
    parser.add_argument("--query", default=QUERY)
    parser.add_argument("--text", default=TEXT, type=Path, help="UTF-8, with one passage a line")
    parser.add_argument("--device", default="cpu", help="such as opencl or cuda:1")
    return parser.parse_args()


def printable(text: str) -> str:
    """With control characters spelt out, so that they cannot act on the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(text.split()))


def read_passages(path: Path) -> list[str]:
    try:
        text = path.expanduser().read_text(encoding="utf-8-sig")
    except OSError as error:
        sys.exit(printable(f"Cannot read {path}: {error.strerror}."))
    except UnicodeDecodeError as error:
        sys.exit(printable(f"{path} is not UTF-8 (see byte {error.start}). Save it as UTF-8."))
    passages = [line.strip() for line in text.split("\n") if line.strip()]
    if not passages:
        sys.exit(printable(f"{path} has no text in it."))
    return passages


def show_matches(query: str, passages: list[str], vectors: fr.Array) -> None:
    """`vectors` has the query's embedding, then the passages'."""
    scores = vectors[1:] @ vectors[0]
    print(f"\nBest of {len(passages):,} passages for: {printable(query)}")
    for index in fr.argsort(scores, descending=True)[:5]:
        text = printable(passages[index])
        print(f"  {scores[index]:.3f}  {text if len(text) <= 200 else text[:197] + '...'}")


def compare(model: Model, quantized: Encoder, texts: list[list[int]]) -> None:
    contenders = {"Ferrule int8": quantized, "NumPy float32": Encoder(model, NUMPY)}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    vectors = {}
    deadline = time.perf_counter() + 10
    for _ in range(5):
        for name, encoder in contenders.items():
            time.sleep(0.2)  # until the other's threads have stopped spinning
            with threadpool_limits(fr.get_num_threads(), "blas"):
                start = time.perf_counter()
                vectors[name] = fr.asnumpy(encoder(texts))
                times[name].append(time.perf_counter() - start)
        if time.perf_counter() > deadline:
            break

    print(f"\nEncoding {len(texts)} texts ({sum(map(len, texts)):,} tokens):")
    seconds = [statistics.median(each) for each in times.values()]
    for name, median in zip(times, seconds, strict=True):
        print(f"  {name:14} {median * 1e3:8.1f} ms  {len(texts) / median:8.1f} texts/s")
    print(f"  Speed-up: {seconds[1] / seconds[0]:.2f}x")
    cosines = (vectors["Ferrule int8"] * vectors["NumPy float32"]).sum(axis=1)
    print(f"  Cosine to float32: lowest {cosines.min():.5f}, mean {cosines.mean():.5f}")


def main() -> None:
    arguments = parse_arguments()
    passages = read_passages(arguments.text)
    try:
        device = fr.Device(arguments.device)
    except (ValueError, fr.DeviceError) as error:
        sys.exit(printable(f"{error}."))
    name, is_real = arguments.model, True
    try:
        model, tokenize = checkpoint.load(name)
    except checkpoint.HubUnreachableError as error:
        print(printable(f"{error} There is no search without it, so this run only times."))
        name, is_real = f"seeded random weights in the shape of {MODEL}", False
        model, tokenize = checkpoint.seeded_stand_in()
    except checkpoint.ModelError as error:
        sys.exit(printable(f"{error}."))

    print(f"Model: {printable(name)}")
    print(f"Device: {device}, {printable(device.name)}")
    print(f"Instruction set: {fr.cpu_isa()}; threads: {fr.get_num_threads()}")
    encoder = Encoder(model, ferrule_on(arguments.device))
    texts = tokenize([arguments.query, *passages])
    if is_real:
        show_matches(arguments.query, passages, encoder(texts))
        if cut := sum(len(text) == len(model.positions) for text in texts):
            print(f"Only the first {len(model.positions)} tokens count; {cut} texts reach that.")
    compare(model, encoder, texts[:: -(-len(texts) // MOST_COMPARED)])
    print(f"  Fallbacks to the CPU: {sum(fr.fallbacks().values())}")


if __name__ == "__main__":
    main()
