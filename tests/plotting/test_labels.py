"""Shortened labels fit and remain distinct, and control characters become visible text."""

from xml.etree import ElementTree

import numpy as np
import pytest

from effect_widgets.plotting.labels import escape_markup, shorten_label, shorten_labels

DWELLING_TYPES = [
    "One_Story_1946_and_Newer_All_Styles",
    "One_Story_1945_and_Older",
    "One_Story_with_Finished_Attic_All_Ages",
    "One_and_Half_Story_Unfinished_All_Ages",
    "One_and_Half_Story_Finished_All_Ages",
    "One_and_Half_Story_PUD_All_Ages",
    "Two_Story_1946_and_Newer",
    "Two_Story_PUD_1946_and_Newer",
    "Split_Foyer",
]


def test_shorten_labels_keeps_word_that_differs():
    labels = shorten_labels(DWELLING_TYPES, 20)
    expected_words = ["1946", "1945", "with", "Unfinished", "Finished", "PUD", "1946", "PUD", "Split_Foyer"]
    for label, name, word in zip(labels, DWELLING_TYPES, expected_words, strict=True):
        assert word in label
        assert label.startswith(name[:6])


def test_shorten_labels_keeps_both_ends_of_unrelated_labels():
    assert shorten_labels(["annual_income_2020", "age", 7], 12) == ["annual_i…020", "age", "7"]
    assert shorten_label("annual_income_2020", 12) == "annual_i…020"


def test_shorten_label_differs_from_its_alternatives():
    labels = [shorten_label(name, 14, DWELLING_TYPES) for name in DWELLING_TYPES]
    assert len(set(labels)) == len(DWELLING_TYPES)
    assert shorten_label("One_Story_of_another_kind", 14, DWELLING_TYPES) == "One_Story_…ind"


@pytest.mark.parametrize("max_length", [4, 5, 8, 14, 30])
def test_shorten_labels_fit_and_remain_distinct(max_length):
    rng = np.random.default_rng(max_length)
    words = ["a", "b", "…", "#1", "_", "long_common_part", "x" * 20, "\x00"]
    for _ in range(60):
        names = ["".join(rng.choice(words, rng.integers(0, 7))) for _ in range(25)]
        labels = shorten_labels(names, max_length)
        assert max(map(len, labels)) <= max_length
        assert len(set(labels)) == len(set(names)) == len(set(zip(names, labels, strict=True)))


def test_shorten_labels_shows_control_characters():
    assert shorten_labels(["a\x01", "a\x02", "a\nb", "\ud800"], 9) == [r"a\x01", r"a\x02", r"a\nb", r"\ud800"]


def test_escape_markup_makes_every_character_valid_xml():
    text = escape_markup("".join(map(chr, range(0x10000))))
    element = ElementTree.fromstring(f'<text id="{text}">{text}</text>'.encode())
    assert element.text.startswith(r"\x00\x01")
    assert "<=>?@ABC" in element.text
