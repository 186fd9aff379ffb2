"""The kernels compile for real GPUs, and the stand-in for CuPy is as strict as it claims."""

import inspect
import itertools
import re
import subprocess
import sys

import numpy as np
import pytest

from learners.gpu import OPTIONS, UNFUSED, cupy, launch, read_source, to_device, with_macros
from learners.registry import LEARNERS
from learners.rows import composed, composed_path
from learners.rows.bank import RowBank
from learners.rpl.gpu import REGISTERS
from orchestrator.evaluation.scoring.classes import tally
from tests.conftest import ROOT
from tests.support import mixed_rows, setting

# Importing cupyx.scipy.linalg would load cuBLAS, so its source is read instead.
CUPYX = """
import cupyx, pathlib
with cupyx.errstate(linalg="ignore"):
    assert "import solve_triangular" in pathlib.Path(cupyx.__path__[0], "scipy/linalg/__init__.py").read_text()
"""
_FUNCTIONS = "exp exp2 exp10 expm1 log log2 log10 log1p erf erfc pow sin cos tan tanh cbrt rsqrt hypot lgamma normcdf"
INEXACT = [name + suffix for name in _FUNCTIONS.split() for suffix in ("", "f")]
PACKAGES = ("learners", "orchestrator")
SOURCES = sorted(path for name in PACKAGES for path in (ROOT / name).rglob("*.cu") if "\nKERNEL " in path.read_text())


def compiled(source, architecture):
    """NVRTC's log, and the PTX."""
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc", reason="needs NVRTC: uv sync --group no-gpu")
    options = [*OPTIONS, *UNFUSED, f"-arch={architecture}", "-ftz=true", "--ptxas-options=-v"]
    program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])[1]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == 0, log.decode()
    assert b"warning" not in log, log.decode()
    ptx = b" " * nvrtc.nvrtcGetPTXSize(program)[1]
    nvrtc.nvrtcGetPTX(program, ptx)
    return log.decode(), ptx.decode()


def macros_of(one):
    """The macros with which composed.cu is compiled for a setting."""
    return composed.kernel_macros(RowBank([one], mixed_rows(9)[2], 0, leaves=2).roots.models[0])


def library_maths(source, architecture):
    """The log of a kernel, and what its PTX has of functions and instructions whose rounding IEEE 754 leaves open.

    CUDA's own functions would be inlined beyond recognition, so each is replaced by a call that stays.
    """
    declarations = "".join(f'extern "C" __device__ double library_{name}(double, ...);\n' for name in INEXACT)
    marked = re.sub(rf"(?<![\w:.])(?<!double )({'|'.join(INEXACT)})\(", r"library_\1(", source)
    log, ptx = compiled(source, architecture)
    found = set(re.findall(r"\b\w+\.(?:approx|full)\b|\t(?:add|sub|mul|mad)(?:\.ftz)?\.f(?:32|64)\b", ptx))
    if marked != source:
        _, ptx = compiled(declarations + marked, architecture.replace("sm", "compute"))
        found |= set(re.findall(r"call[^;]*?library_(\w+)", ptx))
    return log, found


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.name)
def test_nvrtc_compiles_every_kernel_without_spilling_registers(path, architecture):
    source = read_source(path)
    for registers in REGISTERS if "REGISTERS" in source else [0]:
        macros = macros_of(setting("naive-bayes")) if path == composed.SOURCE else {"REGISTERS": registers}
        log, _ = compiled(with_macros(path, macros), architecture)
        assert re.findall(r"(\d+) bytes spill stores", log).count("0") >= source.count("\nKERNEL "), log


@pytest.mark.slow
def test_every_built_in_composition_compiles_to_operations_that_ieee_fixes():
    """For the two architectures in turn, since the parts recur and each takes seconds."""
    settings = [one for name in LEARNERS if composed_path(one := setting(name))]
    assert len(settings) > 10
    models = {macros["MODEL"]: macros for macros in map(macros_of, settings)}
    for (model, macros), architecture in zip(sorted(models.items()), itertools.cycle(["sm_80", "sm_90"])):
        log, inexact = library_maths(with_macros(composed.SOURCE, macros), architecture)
        assert ("registers" in log, inexact) == (True, set()), model


@pytest.mark.slow
@pytest.mark.parametrize("call", ["exp(*x)", "log2(*x)", "erf(*x)", "erfc(*x)", "pow(*x, *x)", "__expf(*x)"])
def test_a_librarys_function_would_be_noticed(call):
    assert library_maths(f'extern "C" __global__ void kernel(double* x) {{ *x = {call}; }}', "sm_90")[1]


@pytest.mark.slow
def test_the_real_cupy_has_every_name_that_the_double_offers(pretend_gpu):
    def names(space, prefix):
        for name, value in vars(space).items():
            if not name.startswith("_") and name not in (
                "GPU",
                "allocate",
                "on_host",
                "np",
                "SimpleNamespace",
                "OutOfMemoryError",
            ):
                yield f"{prefix}.{name}"
                if type(value).__name__ == "SimpleNamespace" and not inspect.isclass(value):
                    yield from names(value, f"{prefix}.{name}")

    found = subprocess.run([sys.executable, "-c", "import cupy"], capture_output=True)
    if found.returncode:
        pytest.skip("needs CuPy: uv sync --group no-gpu")
    script = "\n".join(["import cupy", *names(cupy(), "cupy"), "cupy.cuda.memory.OutOfMemoryError", CUPYX])
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda array: np.zeros(4, np.int32), "not a device array"),
        (lambda array: array.astype(np.int64), "got int64"),
        (lambda array: array[::2], "not contiguous"),
    ],
)
def test_the_double_refuses_wrong_arguments(pretend_gpu, spoil, message):
    array, bins = to_device(np.zeros(4, np.int32)), to_device(np.zeros(4, np.int64))
    with pytest.raises(AssertionError, match=message):
        launch(tally.SOURCE, "count", 1, spoil(array), array, bins, 1, 1, 1, 0, array, array, array)
    with pytest.raises(TypeError):
        np.zeros(4) + array
