"""Shortening and escaping of user-supplied text, for every renderer and control."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import count

_ELLIPSIS = "…"
_MIN_SPLIT_LENGTH = 3
"""The shortest label that has space for an ellipsis, a character that differs and a final ellipsis."""
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202d\u202e\ud800-\udfff\ufffe\uffff]")
"""A character that XML or UTF-8 cannot represent, that has no glyph, or that reverses the text after it."""
_WORD_START = re.compile(r"(?<=[\W_])[^\W_]|(?<=[a-z])[A-Z]")


def escape_control_characters(text: str, preserved_characters: str = "") -> str:
    """Replace each control character, except ``preserved_characters``, with its Python escape sequence."""

    def escape_match(match: re.Match[str]) -> str:
        if match[0] in preserved_characters:
            return match[0]
        return ascii(match[0])[1:-1]

    return _CONTROL_CHARACTER.sub(escape_match, text)


def escape_markup(text: str) -> str:
    """Escape ``text`` for the content or an attribute of an HTML or SVG element. Line feeds and tabs remain."""
    return html.escape(escape_control_characters(text, "\n\t"))


def shorten_label(label: object, max_length: int, alternatives: Iterable[object] = ()) -> str:
    """Shorten ``label`` as ``shorten_labels`` does among ``alternatives``, such as the other categories."""
    text = escape_control_characters(str(label))
    if len(text) <= max_length:
        return text
    return _map_short_labels(tuple(map(str, alternatives)), max_length).get(text) or _truncate_middle(text, max_length)


@lru_cache(maxsize=32)
def _map_short_labels(labels: tuple[str, ...], max_length: int) -> dict[str, str]:
    """Map each escaped label to its short form. It is cached, because each step of the row slider needs it."""
    return dict(zip(map(escape_control_characters, labels), shorten_labels(labels, max_length), strict=True))


def shorten_labels(labels: Iterable[object], max_length: int) -> list[str]:
    """Return ``labels`` as printable texts of at most ``max_length`` characters. Different texts remain different.

    A long label loses its middle. Labels with a common beginning keep the words at which they differ instead.
    """
    texts = [escape_control_characters(str(label)) for label in labels]
    if all(len(text) <= max_length for text in texts):
        return texts
    short_texts = {}
    for group in _group_by_prefix(dict.fromkeys(texts), _get_prefix_length(max_length)):
        if len(group) == 1:
            short_texts[group[0]] = _truncate_middle(group[0], max_length)
        else:
            short_texts |= _elide_common_prefix(group, max_length)
    short_texts |= _number_duplicates(short_texts, max_length)
    return [short_texts[text] for text in texts]


def _get_prefix_length(max_length: int) -> int:
    """Return the number of leading characters that ``_truncate_middle`` keeps."""
    return max_length - max(max_length // 3, 1)


def _truncate_middle(text: str, max_length: int) -> str:
    if len(text) <= max_length:
        return text
    prefix_length = _get_prefix_length(max_length)
    suffix_length = max_length - prefix_length - 1
    return text[:prefix_length] + _ELLIPSIS + text[len(text) - suffix_length :]


def _truncate_end(text: str, max_length: int) -> str:
    if len(text) <= max_length:
        return text
    return text[: max(max_length - 1, 0)] + _ELLIPSIS


def _group_by_prefix(texts: Iterable[str], prefix_length: int) -> Collection[list[str]]:
    groups = defaultdict(list)
    for text in texts:
        groups[text[:prefix_length]].append(text)
    return groups.values()


def _elide_common_prefix(texts: list[str], max_length: int) -> dict[str, str]:
    """Map each of the distinct ``texts`` to its beginning, an ellipsis, and its text from where they first differ."""
    if len(texts) == 1 or max_length < _MIN_SPLIT_LENGTH:
        return {text: _truncate_end(text, max_length) for text in texts}
    remainder_length = max_length - max_length // 3 - 1
    start = _find_word_start(texts[0], _measure_common_prefix(texts), max_distance=remainder_length // 2)
    remainders: dict[str, str] = {}
    for group in _group_by_prefix((text[start:] for text in texts), remainder_length - 1):
        remainders |= _elide_common_prefix(group, remainder_length)
    short_texts = {}
    for text in texts:
        remainder = remainders[text[start:]]
        prefix_length = max_length - len(remainder) - 1
        if len(text) <= max_length:
            short_texts[text] = text
        elif prefix_length >= start:
            short_texts[text] = text[:start] + remainder
        else:
            short_texts[text] = text[:prefix_length] + _ELLIPSIS + remainder
    return short_texts


def _measure_common_prefix(texts: list[str]) -> int:
    """Return the length of the prefix that all ``texts`` share."""
    first_text = min(texts)
    character_pairs = enumerate(zip(first_text, max(texts), strict=False))
    return next((index for index, (first, last) in character_pairs if first != last), len(first_text))


def _find_word_start(text: str, index: int, max_distance: int) -> int:
    """Return the start of the word at ``index``, or ``index - max_distance`` if the word starts before that."""
    min_index = max(index - max_distance, 0)
    return max((match.start() for match in _WORD_START.finditer(text, min_index, index + 1)), default=min_index)


def _number_duplicates(short_texts: dict[str, str], max_length: int) -> dict[str, str]:
    """Return a replacement that ends in a number for each shortened text that equals another."""
    occurrence_counts = Counter(short_texts.values())
    numbers = count(1)
    replacements = {}
    for text, short_text in short_texts.items():
        if occurrence_counts[short_text] > 1 and short_text != text:
            suffixes = (f"#{number}" for number in numbers)
            candidates = (_truncate_end(text, max_length - len(suffix)) + suffix for suffix in suffixes)
            replacements[text] = next(candidate for candidate in candidates if candidate not in occurrence_counts)
    return replacements
