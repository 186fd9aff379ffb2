"""Names for settings that depend on their content alone."""

import hashlib
import json

from learners.params import Setting
from learners.registry import find_learner

to_json = json.JSONEncoder(sort_keys=True, ensure_ascii=False, check_circular=False).encode


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def setting_key(setting: Setting, text: str | None = None) -> str:
    """A hash of the learner's name, parameters and algorithm version. `text` is its JSON, if already at hand."""
    return digest(f"{text or to_json(setting)} {_versions(setting)}")


def _versions(setting: Setting) -> str:
    learner = find_learner(setting["learner"])
    if not learner.nested:
        return str(learner.version)
    inner = [_versions(setting[name]) for name in learner.nested if isinstance(setting[name], dict)]
    return " ".join([str(learner.version), *inner])
