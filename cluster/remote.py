"""A cluster that someone else started, reached through its scheduler."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cluster.errors import ClusterError
from cluster.pool import Capacity, Outcomes, Pool, Work


class RemotePool(Pool):
    """Connects only when there is work. Give the scheduler's address or its scheduler file."""

    def __init__(self, address: str | None = None, file: Path | None = None) -> None:
        if file is not None and not file.is_file():
            raise ClusterError(f"There is no scheduler file {file}. Start `dask scheduler --scheduler-file` first.")
        self.address = address
        self.file = file

    def capacity(self, device: str) -> Capacity:
        with self._connect() as pool:
            return pool.capacity(device)

    def run(self, work: Work) -> Outcomes:
        with self._connect() as pool:
            yield from pool.run(work)

    @contextmanager
    def _connect(self) -> Iterator[Pool]:
        from distributed import Client

        from cluster.dispatch import DaskPool

        try:
            client = Client(self.address, scheduler_file=self.file and str(self.file), set_as_default=False)
        except (OSError, ValueError) as error:
            raise ClusterError(
                f"Cannot reach a Dask scheduler at {self.address or self.file} ({error}). "
                "Check the address, and that the scheduler is running."
            ) from error
        with client:
            yield DaskPool(client)
