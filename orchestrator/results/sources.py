"""The files that results come from, which nothing made of those results may replace."""

import json
import os
from pathlib import Path
from typing import Any

import xarray as xr

from orchestrator.results.netcdf import Results
from orchestrator.streams import Stream
from orchestrator.streams.paths import inputs_of


def sources_of(given: Results, results: xr.Dataset, data: Any = None) -> dict[Path, str]:
    """Each with what it is to the user. `given` is what `results` were opened from, and `data` a stream's new place."""
    texts = results["options"].values.ravel().tolist() if "options" in results.variables else []
    streams = [json.loads(text) for text in texts if isinstance(text, str)]
    if isinstance(data, Stream | str | os.PathLike):
        streams.append(data.options if isinstance(data, Stream) else {"path": data})
    files = [given, results.encoding.get("source"), *results.encoding.get("merged", ())]
    named = [Path(file) for file in files if isinstance(file, str | os.PathLike) and Path(file).is_file()]
    return inputs_of(*streams) | dict.fromkeys(named, "the results")
