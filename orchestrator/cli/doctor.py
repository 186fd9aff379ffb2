"""`streamsweep doctor`."""

import os
import platform
from importlib import metadata

import typer

_PACKAGES = ("streamsweep", "numpy", "numba", "xarray", "dask", "distributed", "dask-jobqueue", "dask-cuda")


def doctor() -> None:
    """Print versions, devices and threads, and run the self-check on every GPU."""
    import llvmlite.binding as llvm

    from cluster.gpus import find_gpus
    from cluster.local import usable_cores
    from cluster.processes import ONE_THREAD

    print(f"Python {platform.python_version()} on {platform.platform()}")
    installed = {dist.name.lower().replace("_", "-"): dist.version for dist in metadata.distributions()}
    for name in (*_PACKAGES, *([name for name in installed if name.startswith("cupy")] or ["cupy"])):
        print(f"  {name:<15}{installed.get(name, 'not installed')}")
    features = llvm.get_host_cpu_features()
    vectors = [name for name in ("avx512f", "avx2", "fma", "neon") if features.get(name)]
    print(f"CPU: {llvm.get_host_cpu_name()} ({', '.join(vectors)}), {usable_cores()} of {os.cpu_count()} cores usable")
    limits = ", ".join(f"{name}={os.environ[name]}" for name in ONE_THREAD if name in os.environ)
    print(f"Threads: one for each local worker; set in this shell: {limits or 'no limits'}")
    gpus = find_gpus()
    if not gpus.devices:
        print(f"GPU: none usable: {gpus.why_none}.")
    elif not _check(gpus.devices):
        raise typer.Exit(1)


def _check(devices: list[str]) -> bool:
    """Start the GPU workers as a run would, so that this process opens no CUDA context."""
    from cluster.gpus import own_gpu
    from cluster.local import local_client
    from orchestrator.evaluation.selfcheck import gpu_banks, self_check

    fit = True
    with local_client(0, devices) as client:
        owners = client.run(own_gpu)
        checks = {a: client.submit(self_check, gpu_banks(), workers=[a], pure=False) for a in owners}
        for address, check in checks.items():
            try:
                print(f"GPU {owners[address]}: {check.result(timeout=600)}, self-check passed")
            except Exception as error:
                print(f"GPU {owners[address]}: self-check FAILED: {error!r}")
                fit = False
    return fit
