"""The value of ``opened_tile``: what a tile of the overview said about the feature that it opened."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class OpenedTile:
    """The sentences of a tile and their location, with the output and the model versions for which they hold."""

    feature: Hashable
    output: Hashable
    model: Hashable
    """The model to select."""
    version_tokens: Mapping[Hashable, object]
    methods: tuple[str, ...]
    """The curves that show what the sentences say. "observed" represents the option of that name."""
    x: Hashable = None
    interval: tuple[Hashable, Hashable] | None = None
    finding_sentences: tuple[str, ...] = ()
    difference_sentence: str = ""
