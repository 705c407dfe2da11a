"""Measurement, wrapping and font fallback for user-supplied text, which must never be parsed as mathtext."""

import textwrap
import warnings
from contextlib import suppress
from functools import cache
from typing import TypedDict

from matplotlib import font_manager, rcParams
from matplotlib.textpath import text_to_path

from effect_widgets.plotting.labels import escape_control_characters

POINTS_PER_INCH = 72
_LINE_LENGTH_FACTORS = (1.0, 0.94, 0.88, 0.8, 0.7)
"""Successive reductions of the line length that is estimated from the mean character width."""
_MIN_LINE_LENGTH = 6
_STYLED_FONT_KEYWORDS = ("bold", "italic", "oblique", "light", "thin", "black")
_SANS_SERIF_FONT_KEYWORDS = ("sans", "gothic", "hei")


class PlainTextProperties(TypedDict):
    """Keyword arguments of a matplotlib ``Text``."""

    parse_math: bool
    usetex: bool
    fontfamily: list[str]


def to_font_points(size: str | float) -> float:
    """Convert a font size such as ``"small"`` to points."""
    return font_manager.FontProperties(size=size).get_size_in_points()


def escape_mathtext(text: str) -> str:
    """Escape dollar signs that would delimit mathtext. This is for text whose ``Text`` matplotlib creates later."""
    if text.count("$") > 1 and rcParams["text.parse_math"]:
        return text.replace("$", r"\$")
    return text


def measure_text_width(text: str, font_size: float) -> float:
    """Return the width of the longest line of ``text``, in points."""
    font = font_manager.FontProperties(family=resolve_font_families(text), size=font_size)
    lines = text.split("\n")
    return 1.02 * max(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines)


def wrap_text(text: str, font_size: float, available_width: float) -> str:
    """Break ``text`` into lines of at most ``available_width`` points, with control characters escaped."""
    text = escape_control_characters(text, "\n")
    wrapped_text = text
    for factor in _LINE_LENGTH_FACTORS:
        if measure_text_width(wrapped_text, font_size) <= available_width:
            break
        line_length = int(factor * len(text) * available_width / measure_text_width(text, font_size))
        wrapped_text = textwrap.fill(text, max(line_length, _MIN_LINE_LENGTH))
    return wrapped_text


def build_plain_text_properties(*texts: str) -> PlainTextProperties:
    """Return the properties with which a ``Text`` displays ``texts`` literally and with all their glyphs."""
    return {"parse_math": False, "usetex": False, "fontfamily": resolve_font_families(*texts)}


def resolve_font_families(*texts: str) -> list[str]:
    """Return the style's font families, followed by installed families for the glyphs of ``texts`` that they lack."""
    families = list(rcParams["font.family"])
    characters = {
        character for text in texts for character in text if not character.isascii() and character.isprintable()
    }
    unsupported_characters = ""
    for character in sorted(characters):
        if any(_has_glyph(_find_font_path(family), character) for family in families):
            continue
        if fallback_family := _find_family_with_glyph(character):
            families.append(fallback_family)
        else:
            unsupported_characters += character
    if unsupported_characters:
        warnings.warn(
            f"No installed font has {unsupported_characters[:20]!r}, so they are drawn as boxes. Install one that "
            "does, such as Noto Sans CJK for Chinese, Japanese and Korean, and restart the kernel.",
            stacklevel=2,
        )
    return families


def _find_font_path(family: str) -> str:
    return font_manager.findfont(font_manager.FontProperties(family=[family]))


def _has_glyph(font_path: str, character: str) -> bool:
    with suppress(RuntimeError, OSError):  # Some installed files are not fonts that FreeType can scale.
        font = font_manager.get_font(font_path)
        return bool(font.scalable and font.get_char_index(ord(character)))
    return False


@cache
def _find_family_with_glyph(character: str) -> str | None:
    """Return the first installed family that has ``character``, and register its font with matplotlib."""
    for font_path in _list_system_fonts():
        if _has_glyph(font_path, character):
            if not any(entry.fname == font_path for entry in font_manager.fontManager.ttflist):
                font_manager.fontManager.addfont(font_path)
            return font_manager.get_font(font_path).family_name
    return None


@cache
def _list_system_fonts() -> list[str]:
    """Return the paths of the installed fonts, regular sans-serif faces first."""
    # matplotlib's cached font list omits fonts that were installed after it was built.
    font_paths = [path for path in font_manager.findSystemFonts() if "lastresort" not in path.lower()]
    return sorted(font_paths, key=_compute_font_sort_key)


def _compute_font_sort_key(font_path: str) -> tuple[bool, bool, str]:
    lowercase_path = font_path.lower()
    is_styled = any(keyword in lowercase_path for keyword in _STYLED_FONT_KEYWORDS)
    is_sans_serif = any(keyword in lowercase_path for keyword in _SANS_SERIF_FONT_KEYWORDS)
    return is_styled, not is_sans_serif, lowercase_path
