r"""Formulas in names, written between \( and \). Only what LaTeX and matplotlib both know counts as one."""

import re
import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

from learners.errors import InputError
from orchestrator.ranking.symbols import COMMANDS, MATHS

_SPAN = re.compile(r"\\\((.+?)\\\)")
_TOKEN = re.compile(r"\\[a-zA-Z]+|\\.|\S")
_LITERAL = re.compile(r"[a-zA-Z0-9+\-=<>()\[\],.;:/|*'!]")
_CHARACTERS = {command: character for character, command in COMMANDS.items()} | {r"\,": " ", r"\%": "%"}
_CHARACTERS |= {f"\\{name}": name for name in ("log", "ln", "exp", "min", "max")}
_SYNONYMS = MATHS | {r"\le": r"\leq", r"\ge": r"\geq", r"\ne": r"\neq", r"\to": r"\rightarrow", r"\text": r"\mathrm"}
_OF_A_GROUP = {f"\\math{font}": "{}" for font in ("rm", "it", "bf", "sf", "tt", "cal")}
_OF_A_GROUP |= {r"\hat": "{}\u0302", r"\tilde": "{}\u0303", r"\bar": "{}\u0304", r"\sqrt": "√({})"}
_DIGITS = {"_": str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"), "^": str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")}
_START = "\ue001"  # stand in for a formula while lines are broken
_FILLER = "\ue002"


class Formula(NamedTuple):
    tex: str  # without spaces, so that no line breaks within it
    text: str


def check(name: str) -> None:
    """Refuse a name with a formula that would be shown as its source."""
    for span in _SPAN.finditer(name):
        try:
            _sequence(_tokens(span[1]))
        except ValueError as error:
            raise InputError(
                f"The formula in the name {name} has {error}. It may hold letters, digits, signs, Greek letters, "
                rf"_ and ^, and {', '.join(_OF_A_GROUP)}."
            ) from None


def written(text: str, of_text: Callable[[str], str], of_formula: Callable[[Formula], str]) -> str:
    """The text with its formulas and the rest each written in their own way."""
    parts = []
    done = 0
    for span in _SPAN.finditer(text):
        try:
            formula = _sequence(_tokens(span[1]))
        except ValueError:  # so it is text
            continue
        parts += [of_text(text[done : span.start()]), of_formula(formula)]
        done = span.end()
    return "".join([*parts, of_text(text[done:])])


def as_text(text: str) -> str:
    """The text with its formulas in plain characters."""
    return written(text, str, lambda formula: formula.text) if "\\(" in text else text


def wrap(text: str, width: int, **options: Any) -> list[str]:
    """As `textwrap.wrap`, with each formula whole and as long as it looks."""
    sources = []

    def stand_in(formula: Formula) -> str:
        sources.append(f"\\({formula.tex}\\)")
        return _START.ljust(len(formula.text), _FILLER)

    lines = textwrap.wrap(written(text, lambda part: part.replace(_START, " "), stand_in), width, **options)
    return [re.sub(_START, lambda _: sources.pop(0), line).replace(_FILLER, "") for line in lines]


def _tokens(source: str) -> list[str]:
    """Last first."""
    spelled = " ".join(_SYNONYMS.get(token, token) for token in _TOKEN.findall(source))
    return _TOKEN.findall(spelled)[::-1]


def _sequence(tokens: list[str], braced: bool = False) -> Formula:
    """Take tokens up to the end, or to the closing brace."""
    tex = ""
    text = ""
    scripts: list[str] = []
    while tokens and tokens[-1] != "}":
        if tokens[-1] in _DIGITS:
            scripts.append(tokens.pop())
            if scripts.count(scripts[-1]) > 1:
                raise ValueError(f"{scripts[-1]} twice without braces")
            part = _script(scripts[-1], _atom(tokens))
        else:
            scripts = []
            part = _atom(tokens)
        joins_command = re.search(r"\\[a-zA-Z]+$", tex) and part.tex[0].isalpha()
        tex += f"{{{part.tex}}}" if joins_command else part.tex
        text += part.text
    if braced != bool(tokens):
        raise ValueError("a brace without its partner")
    if not tex:
        raise ValueError("an empty part")
    del tokens[-1:]
    return Formula(tex, text)


def _atom(tokens: list[str]) -> Formula:
    if not tokens:
        raise ValueError("an end that comes too early")
    token = tokens.pop()
    if token == "{":
        inner = _sequence(tokens, braced=True)
        return Formula(f"{{{inner.tex}}}", inner.text)
    if token in _OF_A_GROUP:
        inner = _atom(tokens)
        return Formula(token + _braced(inner.tex), _OF_A_GROUP[token].format(inner.text))
    if token in _CHARACTERS or _LITERAL.fullmatch(token):
        return Formula(token, _CHARACTERS.get(token, token))
    raise ValueError(f"{token}, which is not known")


def _script(sign: str, inner: Formula) -> Formula:
    text = inner.text.translate(_DIGITS[sign]) if inner.text.isdigit() else sign + inner.text
    return Formula(sign + _braced(inner.tex), text)


def _braced(tex: str) -> str:
    return tex if tex.startswith("{") else f"{{{tex}}}"
