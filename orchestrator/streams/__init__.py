"""Streams: files, arrays and generators, each read once into memory-mapped arrays.

Every worker imports this package, so pandas and pyarrow are imported only when a table has to be read.
"""

from orchestrator.streams.data import StreamData
from orchestrator.streams.recipe import Recipe
from orchestrator.streams.stream import Stream, recipe_of

__all__ = ["Recipe", "Stream", "StreamData", "recipe_of"]
