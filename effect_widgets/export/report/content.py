"""The content of a report, as plain text and scenes with no markup."""

from dataclasses import dataclass

from effect_widgets.plotting.scene.scene import Scene

type Fact = tuple[str, str]
"""A term and its description."""


@dataclass(frozen=True)
class ReportFigure:
    """A scene with its caption."""

    caption: str
    scene: Scene


@dataclass(frozen=True)
class ModelSection:
    """The description of the models, the data and the settings."""

    facts: list[Fact]
    warnings: list[str]


@dataclass(frozen=True)
class RowSection:
    """The description of the selected row."""

    row_name: str
    facts: list[Fact]


@dataclass(frozen=True)
class TableCell:
    """A text, optionally with a link to a feature's section or with a bar."""

    text: str
    section_number: int | None = None
    bar_fraction: float | None = None
    """The length of the bar, as a fraction of the longest."""


@dataclass(frozen=True)
class TableSection:
    """A table with its title and explanation. Without ``rows``, only the texts are displayed."""

    title: str
    introduction: str
    headings: list[str]
    rows: list[list[TableCell]]
    footnotes: list[str]


@dataclass(frozen=True)
class FeatureSection:
    """The figures and results of one feature."""

    number: int
    """One-based."""
    feature_name: str
    figures: list[ReportFigure]
    warnings: list[str]
    facts: list[Fact]
    footnote: str


@dataclass(frozen=True)
class InteractionSection:
    """The strongest interactions, as a table and heat maps."""

    title: str
    introduction: str
    strengths: list[tuple[str, str]]
    """The name and formatted strength of each pair. Empty if no features interact."""
    figures: list[ReportFigure]
    footnotes: list[str]


@dataclass(frozen=True)
class ReportContent:
    """All the parts of a report, in page order."""

    title: str
    introduction: str
    findings_section: TableSection
    model_section: ModelSection
    row_section: RowSection | None
    comparison_section: TableSection | None
    ranking_section: TableSection
    glossary: list[Fact]
    feature_sections: list[FeatureSection]
    interaction_sections: list[InteractionSection]
    """One for each model, or none if the report has one feature."""
