"""The HTML report: ``builder`` computes its ``content``, and ``rendering`` turns that into one page."""

from effect_widgets.export.report.writer import report, write_report

__all__ = ["report", "write_report"]
