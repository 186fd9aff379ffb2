"""The keys that release 0.1.0 gave to cells.

It hashed the 0.30000000000000004 of np.arange as it was, where 0.3 is hashed now, and recorded no version of a user's
learner.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

from grids.identity import setting_key, version_of
from learners.params import Setting, plain_value
from learners.plugins import same_files

_LONG_FRACTION = re.compile(r"\.\d{7}")


def without_round_off(table: dict[str, Any]) -> dict[str, Any]:
    return {name: _plain(value) for name, value in table.items()}


def _plain(value: Any) -> Any:
    return without_round_off(value) if isinstance(value, dict) else plain_value(value)


def settings_with_round_off(texts: Sequence[str], keys: Sequence[str], versions: Sequence[str]) -> dict[str, str]:
    """The stored keys of the settings that may have been hashed with round-off, by the keys that they have today."""
    stored = {}
    for text, key, version in zip(texts, keys, versions, strict=True):
        if version and _LONG_FRACTION.search(text):
            stored[setting_key(without_round_off(json.loads(text)), version=version)] = key
    return stored


def has_same_code(setting: Setting, key: str, version: str) -> bool:
    """Whether a setting's learners are still those that it was stored with: by their version, or else by its key."""
    return same_files(version, version_of(setting)) or key == setting_key(setting)
