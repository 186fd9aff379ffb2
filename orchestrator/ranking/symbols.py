"""LaTeX for the characters that pdflatex cannot read as they are. None of it needs a package."""

# ruff: noqa: RUF001

import re
import unicodedata

_GREEK = (
    "αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon ζzeta ηeta θtheta ϑvartheta ιiota κkappa λlambda µmu μmu νnu ξxi "
    "πpi ϖvarpi ρrho ϱvarrho σsigma ςvarsigma τtau υupsilon φvarphi ϕphi χchi ψpsi ωomega ΓGamma ∆Delta ΔDelta ΘTheta "
    "ΛLambda ΞXi ΠPi ΣSigma ΥUpsilon ΦPhi ΨPsi \u2126Omega ΩOmega"
)
_SIGNS = (
    "⩽leq ≤leq ⩾geq ≥geq ≠neq ≈approx ∼sim ≃simeq ≅cong ≡equiv ∝propto ≪ll ≫gg ≺prec ≻succ ±pm ∓mp ×times ÷div ⋅cdot "
    "·cdot ∘circ ∙bullet ∗ast ★star ⋆star ⊕oplus ⊖ominus ⊗otimes ⊙odot ∞infty ∂partial ∇nabla ∑sum ∏prod ∫int "
    "∈in ∉notin ∋ni ⊂subset ⊃supset ⊆subseteq ⊇supseteq ∪cup ∩cap ∖setminus ∅emptyset ∀forall ∃exists ¬neg ∧wedge ∨vee "
    "⊥perp ⊤top ∥parallel ∣mid ‖Vert ⟨langle ⟩rangle ⌊lfloor ⌋rfloor ⌈lceil ⌉rceil →rightarrow ←leftarrow ↑uparrow "
    "↓downarrow ↔leftrightarrow ⇒Rightarrow ⇐Leftarrow ⇔Leftrightarrow ↦mapsto ↗nearrow ↘searrow ℓell ℏhbar ℵaleph "
    "†dagger ‡ddagger ⋯cdots △triangle ⋄diamond"
)
COMMANDS = {entry[0]: f"\\{entry[1:]}" for entry in f"{_GREEK} {_SIGNS}".split()}
MATHS = COMMANDS | {"−": "-", "′": "'", "″": "''", "ο": "o", "√": r"\surd"}
MATHS |= {greek: f"\\mathrm{{{latin}}}" for greek, latin in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)}
_OF_T1 = {  # which LaTeX's default font encoding lacks
    **{"ą": r"\k{a}", "Ą": r"\k{A}", "ę": r"\k{e}", "Ę": r"\k{E}", "į": r"\k{i}", "Į": r"\k{I}", "ų": r"\k{u}"},
    **{"Ų": r"\k{U}", "ð": r"\dh", "Ð": r"\DH", "þ": r"\th", "Þ": r"\TH", "đ": r"\dj", "Đ": r"\DJ", "ŋ": r"\ng"},
    **{"«": r"\guillemotleft", "»": r"\guillemotright", "„": r"\quotedblbase", "‚": r"\quotesinglbase"},
}
_READABLE = re.compile("[\0-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014c-\u0165\u0168-\u017eȘșȚț–—‘’“”•…‰€™]")
_SCRIPTS = {"<sub>": r"\textsubscript", "<super>": r"\textsuperscript"}
_ACCENTS = {"\u0302": r"\^", "\u0303": r"\~", "\u0304": r"\=", "\u0307": r"\."}
_ESCAPED = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*`"}  # these would join the command or letter before them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}"}
    | {character: f"${command}$" for character, command in MATHS.items()}
    | {character: f"{{\\fontencoding{{T1}}\\selectfont{command}}}" for character, command in _OF_T1.items()}
)


def escaped(text: str) -> str:
    """Text as LaTeX. A character that has no command stays as it is, for an engine that reads Unicode."""
    written: list[str] = []
    for character in unicodedata.normalize("NFC", text):
        if character in _ACCENTS and written:
            written[-1] = f"{_ACCENTS[character]}{{{written[-1]}}}"
        else:
            written.append(_character(character))
    return "".join(written)


def unreadable(latex: str) -> list[str]:
    """The characters in it at which pdflatex would stop."""
    return list(dict.fromkeys(_READABLE.sub("", latex)))


def _character(character: str) -> str:
    if character in _ESCAPED:
        return _ESCAPED[character]
    kind = unicodedata.decomposition(character).partition(" ")[0]
    simpler = unicodedata.normalize("NFKC", character)
    if kind in _SCRIPTS:
        return f"{_SCRIPTS[kind]}{{{escaped(simpler)}}}"
    if _READABLE.match(character) or simpler == character:
        return character
    if kind == "<font>" and simpler.isascii():  # such as the real numbers' R
        return f"\\textbf{{{simpler}}}" if "DOUBLE" in unicodedata.name(character) else f"\\textit{{{simpler}}}"
    return escaped(simpler.replace("\u2044", "/"))
