"""What is shipped, used from outside the checkout: the wheel, the sdist and the C package."""

import re
import shlex
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import ferrule as fr
from reference import ROOT, run, run_python


def built(pattern):
    found = list(ROOT.glob(f"dist/{pattern}"))
    if not found:
        pytest.skip("`make dist` has not been run")
    return found[0]


def test_the_wheel_works_in_a_clean_environment(tmp_path):
    wheel = built("*.whl")
    assert "-cp311-abi3-manylinux_" in wheel.name
    libraries = {
        Path(name).name
        for name in zipfile.ZipFile(wheel).namelist()
        if ".so" in name and "licenses" not in name
    }
    assert libraries == {"_core.abi3.so", "opencl.so", "cuda.so", "libgomp.so.1", "libjansson.so.4"}
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path)
    python, command = tmp_path / "bin/python", tmp_path / "bin/ferrule"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        wheel,
        f"numpy=={np.__version__}",
    )
    code = (
        "import ferrule as fr; print(fr.Linear([[2.0]])([3.0]), fr.histogram([1, 2, 2], 2)[0])\n"
        "print(open('/proc/self/maps').read())"
    )
    output = run(python, "-I", "-c", code)
    assert output.startswith("[6.] [1 2]")
    assert "ferrule-libraries/libgomp.so.1" in output
    assert not any(name in output for name in ("OpenCL", "libcuda", "nvrtc", "ferrule-plugins"))
    assert command.read_bytes().startswith(b"\x7fELF")
    assert run("ldd", command).count(f"=> {tmp_path}/") == 2
    assert "opencl:0" in run(command, "devices", "--json")


@pytest.mark.parametrize("order", ["ferrule, torch", "torch, ferrule"])
def test_a_process_has_one_openmp_runtime_and_one_pool(order):
    code = (
        f"import os, re, {order}\n"
        "torch.set_num_threads(2)  # Its default counts two threads of one core as one.\n"
        "x = torch.ones(999, 999); x.exp(); alone = len(os.listdir('/proc/self/task'))\n"
        "ferrule.Linear(x)(x); print(len(os.listdir('/proc/self/task')) - alone)\n"
        "print(len(set(re.findall(r'\\S*/lib[gi]?omp.*', open('/proc/self/maps').read()))))"
    )
    assert run(sys.executable, "-c", code, OMP_NUM_THREADS=2).split() == ["0", "1"]


def test_the_sdist_holds_all_that_a_build_needs():
    with tarfile.open(built("*.tar.gz")) as sdist:
        held = {name.partition("/")[2] for name in sdist.getnames()}
    folders = "cmake", "include", "src", "cli", "python"
    needed = {
        str(path.relative_to(ROOT))
        for name in folders
        for path in (ROOT / name).rglob("*.*")
        if "__pycache__" not in path.parts
    }
    assert needed | {"CMakeLists.txt", "pyproject.toml", "README.md", "LICENSE"} <= held
    assert not any(name.startswith(("build/", ".venv/")) for name in held)


PROGRAM = """
#include <ferrule/array.h>
#include <stdio.h>
int main(void) {
    fr_tensor *weight, *y;
    fr_linear *layer;
    fr_file *file;
    fr_linear_options options = FR_OPTIONS(fr_linear_options);
    options.weight_dtype = FR_FLOAT32;
    if (fr_eye(300, 300, 0, FR_FLOAT32, NULL, &weight) ||
        fr_linear_create(weight, &options, &layer) ||
        fr_linear_apply(layer, weight, NULL, NULL, &y) ||
        fr_file_open("/", &file) == FR_UNSUPPORTED)
        return 1;
    printf("%s %g\\n", fr_version(), (double)*(float *)fr_tensor_data(y));
    return 0;
}
"""


@pytest.fixture(scope="module")
def prefix(c_build, tmp_path_factory):
    """Installed, and then moved."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", c_build, "--prefix", folder / "first")
    return Path(shutil.move(folder / "first", folder / "second"))


@pytest.mark.parametrize("is_static", [False, True])
@pytest.mark.parametrize(
    ("language", "compiler", "suffix"), [("C", "cc", "c"), ("CXX", "c++", "cpp")]
)
def test_a_project_of_its_own(prefix, tmp_path, language, compiler, suffix, is_static):
    (source := tmp_path / f"main.{suffix}").write_text(PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.16)\nproject(own {language})\n"
        f"find_package(ferrule 0.1 REQUIRED)\nadd_executable(by_cmake {source.name})\n"
        f"target_link_libraries(by_cmake ferrule::ferrule{'_static' * is_static})\n"
    )
    run("cmake", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    flags = run(
        "pkg-config",
        "--cflags",
        "--libs",
        *["--static"] * is_static,
        "ferrule",
        PKG_CONFIG_PATH=prefix / "lib/pkgconfig",
    )
    flags = flags.replace("-lferrule", "-l:libferrule.a") if is_static else flags
    strictly = "-Wall", "-Wextra", "-pedantic", "-Werror"
    run(compiler, *strictly, source, *shlex.split(flags), "-o", tmp_path / "by_flags")
    for program in (tmp_path / "by_cmake", tmp_path / "by_flags"):
        assert run(program, LD_LIBRARY_PATH=prefix / "lib") == f"{fr.__version__} 1"
        assert ("libferrule.so.0" in run("readelf", "-d", program)) != is_static


def test_importing_is_light():
    heavy = {"importlib.metadata", "ferrule.torch", "matplotlib"}
    assert run_python(f"import sys; print({heavy} & set(sys.modules))") == "set()"


@pytest.mark.parametrize("page", ["README.md", "docs/c-api.md"])
def test_c_in_the_docs(page, prefix, tmp_path):
    (code,) = re.findall(r"```c\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    if "main" not in code:
        code = f"#include <ferrule/ferrule.h>\n#include <stdio.h>\nint main(void) {{\n{code}}}"
    (tmp_path / "main.c").write_text(code)
    paths = f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"
    run("cc", "-Wall", "-Werror", tmp_path / "main.c", *paths, "-lferrule", "-o", tmp_path / "main")
    assert run(tmp_path / "main") == ("2 in the last bin" if "docs" in page else "11")
