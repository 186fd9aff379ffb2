"""The kernels compile for real GPUs, and the stand-in for CuPy is as strict as it claims."""

import inspect
import re
import subprocess
import sys

import numpy as np
import pytest

from learners.gpu import OPTIONS, cupy, launch, read_source, to_device
from learners.rpl.gpu import REGISTERS
from orchestrator.evaluation import scores
from tests.conftest import ROOT

# Importing cupyx.scipy.linalg would load cuBLAS, so its source is read instead.
CUPYX = """
import cupyx, pathlib
with cupyx.errstate(linalg="raise"):
    assert "import solve_triangular" in pathlib.Path(cupyx.__path__[0], "scipy/linalg/__init__.py").read_text()
"""
PACKAGES = ("learners", "orchestrator")
SOURCES = sorted(path for name in PACKAGES for path in (ROOT / name).rglob("*.cu") if path.name != "common.cu")


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.name)
def test_nvrtc_compiles_every_kernel_without_spilling_registers(path, architecture):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc", reason="needs NVRTC: uv sync --group no-gpu")
    source = read_source(path)
    for registers in REGISTERS if "REGISTERS" in source else [0]:
        options = [*OPTIONS, f"-DREGISTERS={registers}", f"-arch={architecture}", "-ftz=true", "--ptxas-options=-v"]
        program = nvrtc.nvrtcCreateProgram(source.encode(), path.name.encode(), 0, [], [])[1]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
        nvrtc.nvrtcGetProgramLog(program, log)
        assert status == 0, log.decode()
        assert b"warning" not in log, log.decode()
        assert re.findall(rb"(\d+) bytes spill stores", log).count(b"0") >= source.count("\nKERNEL "), log.decode()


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
        launch(scores.SOURCE, "count", 1, spoil(array), array, bins, 1, 1, 1, 0, array, array, array)
    with pytest.raises(TypeError):
        np.zeros(4) + array
