"""The frame of findings."""

import pickle

import numpy as np
import pandas as pd

from effect_widgets.results.findings import Finding, build_findings_frame, read_findings

FINDINGS = [
    Finding("misfit", ("a", 1), 3, 2.0, "<b>" + "long " * 40 + "end.", (2, 4)),
    Finding("misfit", ("a", 2), np.nan, 1.0, "Missing."),
    Finding("dependency", 7, None, 0.5, "Tied."),
]


def test_frame_keeps_locations_and_intervals():
    frame = pickle.loads(pickle.dumps(build_findings_frame(FINDINGS, "Checked.")))
    first, missing, whole = read_findings(frame)
    assert [first, whole] == FINDINGS[::2]
    assert np.isnan(missing.x)
    assert type(frame[frame["size"] > 1]) is pd.DataFrame


def test_frame_displays_whole_escaped_text():
    frame = build_findings_frame(FINDINGS, "Checked <i>.")
    html = frame._repr_html_()
    assert "&lt;b&gt;" + "long " * 40 + "end." in html
    assert html.endswith("<p>Checked &lt;i&gt;.</p>")
    assert "long end." in repr(frame)
    assert repr(frame).endswith("Checked <i>.")
