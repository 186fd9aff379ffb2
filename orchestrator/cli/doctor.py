"""`streamsweep doctor`."""

import os
import platform
import shutil
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

_NO_CARD = "nvidia-smi shows no card, and the cuda12 or cuda13 extra is not installed"
_PACKAGES = ("streamsweep", "numpy", "numba", "xarray", "dask", "distributed", "dask-jobqueue", "dask-cuda")


def doctor(
    benchmark: Annotated[
        bool, typer.Option("--benchmark", help="Also time the first GPU against the CPU, which takes a few minutes.")
    ] = False,
    cluster: Annotated[
        Path | None, typer.Option(metavar="SITE.toml", help="Instead, try this site file with one tiny job.")
    ] = None,
    wait: Annotated[float, typer.Option(metavar="MINUTES", min=0, help="How long that job may take to start.")] = 15,
) -> None:
    """Print versions, devices and threads, and run the self-check on every GPU; or try a site file."""
    if cluster:
        raise typer.Exit(0 if _try_site(cluster, wait) else 1)

    import llvmlite.binding as llvm

    from cluster.errors import ClusterError
    from cluster.gpus import find_gpus, right_extra
    from cluster.local import usable_cores
    from cluster.processes import ONE_THREAD

    print(f"Python {platform.python_version()} on {platform.platform()}")
    installed = {dist.name.lower().replace("_", "-"): dist.version for dist in metadata.distributions()}
    cupy_builds = [name for name in installed if name.startswith("cupy")] or ["cupy"]
    for name in (*_PACKAGES, *cupy_builds):
        print(f"  {name:<15}{installed.get(name, 'not installed')}")
    features = llvm.get_host_cpu_features()
    vectors = [name for name in ("avx512f", "avx2", "fma", "neon") if features.get(name)]
    print(f"CPU: {llvm.get_host_cpu_name()} ({', '.join(vectors)}), {usable_cores()} of {os.cpu_count()} cores usable")
    limits = ", ".join(f"{name}={os.environ[name]}" for name in ONE_THREAD if name in os.environ)
    print(f"Threads: one for each local worker; set in this shell: {limits or 'no limits'}")
    gpus = find_gpus()
    extra = right_extra()
    fitting = f"cupy-{extra}x"
    if extra and fitting not in installed:
        print(f"These cards and this driver need streamsweep's {extra} extra, which brings {fitting}.")
    if not gpus.devices:
        why = gpus.why_none if extra or "doctor" not in gpus.why_none else _NO_CARD
        print(f"GPU: none usable: {why}.")
        if benchmark:
            raise ClusterError("The benchmark needs a GPU.")
    elif not _check(gpus.devices):
        raise typer.Exit(1)
    elif benchmark:
        _benchmark(gpus.devices[0])


def _try_site(file: Path, minutes: float) -> bool:
    """Try a site with a job in the present folder, where runs would go. Its files stay only if something is wrong."""
    from cluster.queues.probe import probe
    from cluster.queues.scheduler import Scheduler
    from learners.compiled.folders import kernels_root
    from orchestrator.runs.batch.site_file import read_site
    from orchestrator.runs.monitoring.progress import Progress
    from orchestrator.store.folder import RunFolder

    site = read_site(file)
    works = True
    Scheduler.of(site).require()
    partitions = {"CPU": site, "GPU": site.gpu} if site.gpu else {"": site}
    for kind, partition in partitions.items():
        if kind:
            print(f"{kind} jobs:", flush=True)
        with RunFolder(Path.cwd()).writing():
            folder = Path(tempfile.mkdtemp(prefix="streamsweep-doctor-", dir=Path.cwd()))
        findings = probe(partition, folder, kernels_root(), 60 * minutes, Progress().say)
        for subject, good, text in findings:
            print(f"{subject:<14}{'ok' if good else 'FAILED':<8}{text}", flush=True)
        if all(finding.good for finding in findings):
            shutil.rmtree(folder, ignore_errors=True)
        else:
            print(f"The script and its log are in {folder}")
            works = False
    print(f"{file} {'works' if works else 'does not work yet'}.")
    return works


def _benchmark(device: str) -> None:
    from cluster.local import local_client
    from orchestrator.runs.gpu_benchmark import table, trials

    with local_client(0, [device]) as client:
        for line in table(client, trials()):
            print(line, flush=True)


def _check(devices: list[str]) -> bool:
    """Run the self-check on GPU workers that start as a run's would, so that this process opens no CUDA context."""
    from cluster.gpus import own_gpu
    from cluster.local import local_client
    from orchestrator.evaluation.selfcheck import gpu_banks, self_check

    fit = True
    with local_client(0, devices) as client:
        owners = client.run(own_gpu)
        checks = {address: client.submit(self_check, gpu_banks(), workers=[address], pure=False) for address in owners}
        for address, check in checks.items():
            try:
                print(f"GPU {owners[address]}: {check.result(timeout=600)}, self-check passed")
            except Exception as error:
                print(f"GPU {owners[address]}: self-check FAILED: {error!r}")
                fit = False
    return fit
