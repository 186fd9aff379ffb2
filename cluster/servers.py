"""Dask's scheduler and worker without their web servers, whose pages and logs anyone could read without a key."""

from typing import Any

from distributed import Scheduler, Worker


class PlainScheduler(Scheduler):
    def start_http_server(self, *args: Any, **options: Any) -> None:
        pass


class PlainWorker(Worker):
    def start_http_server(self, *args: Any, **options: Any) -> None:
        pass
