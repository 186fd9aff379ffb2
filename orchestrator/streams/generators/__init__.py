"""Synthetic streams."""

from orchestrator.streams.generators.agrawal import Agrawal
from orchestrator.streams.generators.base import Generator
from orchestrator.streams.generators.classic import Hyperplane, Led, LedDrift, Rbf, Sea, Sine, Stagger, Waveform
from orchestrator.streams.generators.friedman import Friedman
from orchestrator.streams.generators.random_tree import RandomTree
from orchestrator.streams.generators.shapes import Location, Moons
from orchestrator.streams.generators.standard import STANDARD_STREAMS

GENERATORS: dict[str, type[Generator]] = {
    "rbf": Rbf,
    "hyperplane": Hyperplane,
    "led": Led,
    "sea": Sea,
    "agrawal": Agrawal,
    "location": Location,
    "moons": Moons,
    "friedman": Friedman,
    "led-drift": LedDrift,
    "stagger": Stagger,
    "sine": Sine,
    "random-tree": RandomTree,
    "waveform": Waveform,
    **STANDARD_STREAMS,
}

__all__ = ["GENERATORS", "Generator"]
