"""Streams: files, arrays and generators, each read once into memory-mapped arrays.

Every worker imports this package, so pandas and pyarrow are imported only when a table has to be read.
"""

from orchestrator.streams.data import StreamData
from orchestrator.streams.stream import Stream

__all__ = ["Stream", "StreamData"]
