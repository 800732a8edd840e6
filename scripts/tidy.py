"""Runs clang-tidy on every C file, with the flags of each way in which it is compiled."""

import json
import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build/tidy"
# Their own builds need oneDNN 3 or sanitisers, or are projects apart. Headers are enough here.
LOOSE = ["bench/native/*.c", "examples/c/*.c", "cli/absent.c", "tests/fuzz/*.c"]


def tidy(arguments: list[str]) -> bool:
    done = subprocess.run(["clang-tidy", "--quiet", *arguments], capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout, done.stderr, flush=True)
    return done.returncode == 0


def main() -> None:
    options = ["TESTS=ON", "CUDA_TESTS=ON", "PYTHON=ON", "EMULATE_AVX512=OFF"]
    configure = ["cmake", "-S", str(ROOT), "-B", str(BUILD), "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    configure += [f"-DPython_EXECUTABLE={sys.executable}", *(f"-DFERRULE_{o}" for o in options)]
    configure.append(f"-DCMAKE_PREFIX_PATH={sysconfig.get_path('platlib')}")
    subprocess.run(configure, check=True, stdout=subprocess.DEVNULL)
    embed = ["cmake", "--build", str(BUILD), "--target", "ferrule_embedded"]
    subprocess.run(embed, check=True, stdout=subprocess.DEVNULL)
    commands = json.loads((BUILD / "compile_commands.json").read_bytes())
    files = {command["file"] for command in commands if not command["file"].startswith(str(BUILD))}
    jobs = [["-p", str(BUILD), file] for file in sorted(files)]
    flags = [
        "-fopenmp",
        "-D_GNU_SOURCE",
        f"-I{ROOT}/include",
        f"-I{ROOT}/src",
        f"-isystem{ROOT}/build/onednn/include",
    ]
    jobs += [[str(file), "--", *flags] for pattern in LOOSE for file in ROOT.glob(pattern)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(tidy, jobs))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files are clean")
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
