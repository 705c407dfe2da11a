"""Rendering of a report as one self-contained HTML page, which has no scripts and prints in full."""

from collections.abc import Iterable, Sequence
from importlib.resources import files

from effect_widgets._version import __version__
from effect_widgets.export.report.content import (
    Fact,
    FeatureSection,
    InteractionSection,
    ModelSection,
    ReportContent,
    ReportFigure,
    RowSection,
    TableCell,
    TableSection,
)
from effect_widgets.plotting.labels import escape_markup
from effect_widgets.plotting.scene.axes import compute_plot_height
from effect_widgets.plotting.svg import render_legend_html, render_plot_svg

_MAX_BAR_WIDTH_EM = 7
_TOTAL_BAR_WIDTH_EM = 28


def render_report_html(content: ReportContent) -> str:
    title = escape_markup(content.title)
    style_sheet = files("effect_widgets.export.report").joinpath("style.css").read_text(encoding="utf-8")
    parts = [
        _render_paragraphs([content.introduction]),
        _render_table_section(content.findings_section, "findings"),
        _render_model_section(content.model_section),
        _render_row_section(content.row_section) if content.row_section else "",
        _render_table_section(content.comparison_section, "comparison") if content.comparison_section else "",
        _render_table_section(content.ranking_section, "ranking"),
        f"<section><h2>How to read the plots</h2>{_render_facts(content.glossary)}</section>",
        "<h2>Each feature</h2>",
        *map(_render_feature_section, content.feature_sections),
        *map(_render_interaction_section, content.interaction_sections),
        _render_paragraphs([f"Made with effect_widgets {__version__}."], "quiet"),
    ]
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>{title}</title><style>{style_sheet}</style><h1>{title}</h1>{''.join(parts)}</html>"
    )


def _render_model_section(section: ModelSection) -> str:
    warnings = _render_paragraphs(section.warnings, "warning")
    return f"<h2>The model and the data</h2>{_render_facts(section.facts)}{warnings}"


def _render_row_section(section: RowSection) -> str:
    return f"<section><h2>About {escape_markup(section.row_name)}</h2>{_render_facts(section.facts)}</section>"


def _render_table_section(section: TableSection, element_id: str) -> str:
    parts = [f"<h2>{escape_markup(section.title)}</h2>", _render_paragraphs([section.introduction])]
    if section.rows:
        headings = [escape_markup(heading) for heading in section.headings]
        max_bar_width_em = min(_MAX_BAR_WIDTH_EM, _TOTAL_BAR_WIDTH_EM / len(headings))
        rows = [[_render_cell(cell, max_bar_width_em) for cell in row] for row in section.rows]
        parts.append(_render_table(headings, rows))
    parts.append(_render_paragraphs(section.footnotes, "quiet"))
    return f'<div id="{element_id}">{"".join(parts)}</div>'


def _render_cell(cell: TableCell, max_bar_width_em: float) -> str:
    text = escape_markup(cell.text)
    if cell.section_number is not None:
        return f'<a href="#feature-{cell.section_number}">{text}</a>'
    if cell.bar_fraction is not None:
        return f'<span class="bar" style="width:{max_bar_width_em * cell.bar_fraction:.2f}em"></span>{text}'
    return text


def _render_feature_section(section: FeatureSection) -> str:
    parts = [
        f"<h3>{section.number}. {escape_markup(section.feature_name)}</h3>",
        _render_figures(section.figures),
        _render_paragraphs(section.warnings, "warning"),
        f"<div class='facts'>{_render_facts(section.facts)}</div>",
        _render_paragraphs([section.footnote], "quiet"),
    ]
    return f'<section id="feature-{section.number}">{"".join(parts)}</section>'


def _render_interaction_section(section: InteractionSection) -> str:
    if section.strengths:
        rows = [[escape_markup(pair_name), escape_markup(strength)] for pair_name, strength in section.strengths]
        table = _render_table(["Pair", "Strength"], rows)
        body = f"{_render_paragraphs([section.introduction])}{table}<p></p>{_render_figures(section.figures)}"
    else:
        body = f"<p>{escape_markup(section.introduction)}</p>"
    footnotes = _render_paragraphs(section.footnotes, "quiet")
    return f"<section><h2>{escape_markup(section.title)}</h2>{body}{footnotes}</section>"


def _render_paragraphs(texts: Iterable[str], css_class: str = "") -> str:
    """Render a paragraph for each non-empty text."""
    return "".join(f'<p class="{css_class}">{escape_markup(text)}</p>' for text in texts if text)


def _render_facts(facts: Iterable[Fact]) -> str:
    items = "".join(
        f"<dt>{escape_markup(term)}</dt><dd>{escape_markup(description)}</dd>" for term, description in facts
    )
    return f"<dl>{items}</dl>"


def _render_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Render a table whose headings and cells are already HTML."""
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = ""
    for row in rows:
        cells = "".join(f"<td>{cell}</td>" for cell in row)
        body += f"<tr>{cells}</tr>"
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _render_figures(figures: Iterable[ReportFigure]) -> str:
    return f'<div class="figures">{"".join(map(_render_figure, figures))}</div>'


def _render_figure(figure: ReportFigure) -> str:
    scene = figure.scene
    height = compute_plot_height(scene, 225 + scene.margins["bottom"])
    plot_svg = render_plot_svg(scene, width=430, height=height, font_size=12)
    caption = escape_markup(figure.caption)
    return f"<figure><figcaption>{caption}</figcaption>{render_legend_html(scene)}{plot_svg}</figure>"
