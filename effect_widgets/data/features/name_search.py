"""Case-insensitive substring search in feature and category names."""

from collections.abc import Iterable


def find_matching_names[Name](query: str, names: Iterable[Name]) -> list[Name]:
    """Return the ``names`` that contain every word of ``query``: exact matches first, then prefix matches."""
    normalized_query = query.strip().casefold()
    words = normalized_query.split()

    def get_sort_key(name: Name) -> tuple[bool, ...]:
        normalized_name = str(name).casefold()
        return str(name) != query, normalized_name != normalized_query, not normalized_name.startswith(normalized_query)

    matches = [name for name in names if all(word in str(name).casefold() for word in words)]
    return sorted(matches, key=get_sort_key)


def find_best_match[Name](query: str, names: Iterable[Name], description: str) -> Name:
    """Return the best match for ``query``. If there is none, raise a ValueError that calls a name ``description``."""
    matches = find_matching_names(query, names)
    if not matches:
        raise ValueError(f"No {description} has {query.strip()!r} in its name. Try a shorter part of it.")
    return matches[0]
