"""Parses the values that a widget displays as text."""

import re


def read_readings(page):
    """Return the text of the feature value at the reading point, and a dict of each curve's text there by label."""
    heading, *items = page.widget_locator.locator(".ew-readings > span").all_inner_texts()
    point_text = re.fullmatch(r"At \w+ = (.*?)(, as in .*|, as edited)?", heading)[1]
    return point_text, dict(item.split(": ") for item in items)


def read_row_card(page):
    """Return the text of each entry in the row card, by label."""
    entries = page.widget_locator.locator(".ew-card .ew-list > div").all_inner_texts()
    return dict(entry.split("\n") for entry in entries)
