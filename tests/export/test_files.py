"""Export formats, escaping of user text, and atomic writes."""

import io
import stat
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from PIL import Image

from tests.plotting.matplotlib.helpers import get_legend_labels
from tests.support.tables import make_normal_table

pytestmark = pytest.mark.filterwarnings("error")
SPECIAL_NAMES = ["<b>x</b>", "cost $5 to $10", "größe", "0", "long " * 40, "_hidden", "=1+1"]


@pytest.mark.parametrize("view", ["effect", "overview", "pairs"])
def test_save_writes_png_svg_pdf_and_csv(make_widget, penguins, tmp_path, view):
    widget = make_widget(*penguins, view=view, feature="body_mass_g")
    assert Image.open(io.BytesIO(widget.save(tmp_path / "a.png").read_bytes())).size == (1500, 900)
    assert ElementTree.parse(widget.save(tmp_path / "a.svg")).getroot().tag.endswith("svg")
    assert widget.save(tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    assert pd.read_csv(widget.save(tmp_path / "a.csv"))["value"].between(0, 1).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", SPECIAL_NAMES)
def test_all_formats_escape_user_text(make_widget, tmp_path, name):
    X = pd.DataFrame({name: ["@SUM(1)", "$a^$", "-<i>"] * 10, "other": np.arange(30.0)})
    widget = make_widget(
        lambda X: X["other"] * X[name].str.len(), X, X["other"].rename(name), anchor="$a^$", color_by="other"
    )
    with pyplot.rc_context({"svg.fonttype": "none"}):
        svg_text = "".join(ElementTree.parse(widget.save(tmp_path / "a.svg")).getroot().itertext())
    assert "".join(name.split()) in "".join(svg_text.split())
    assert "$a^$" in svg_text

    snapshot = ElementTree.fromstring(widget._repr_mimebundle_()["image/svg+xml"])
    assert name[:40] in "".join(snapshot.itertext())

    csv_table = pd.read_csv(io.BytesIO(widget.save(tmp_path / "a.csv").read_bytes()), dtype=str)
    assert set(csv_table.x) == {"'@SUM(1)", "$a^$", "'-<i>"}
    escaped_name = f"'{name}" if name.startswith("=") else name
    assert set(csv_table.feature) == {escaped_name}

    report_html = widget.to_html(tmp_path / "a.html").read_text(encoding="utf-8")
    assert "<b>x" not in report_html
    assert "<i>" not in report_html

    widget.feature = "other"
    widget.color_by = name
    legend_labels = get_legend_labels(widget.plot().get_legend())
    assert f"{name} = $a^$ (10 rows)"[:40] in [label[:40] for label in legend_labels]


def test_failed_write_preserves_existing_file(make_widget, tmp_path, monkeypatch):
    widget = make_widget(lambda X: X.a, make_normal_table(20))
    output_path = tmp_path / "report.html"
    output_path.write_text("the old report")

    def simulate_full_disk(path, content):
        path.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", simulate_full_disk)
    with pytest.raises(OSError, match="No space"):
        widget.to_html(output_path)
    assert list(tmp_path.iterdir()) == [output_path]
    assert output_path.read_text() == "the old report"


def test_read_only_target_leaves_no_temporary_file(make_widget, tmp_path, monkeypatch):
    """Emulate Windows, which can neither replace nor delete a read-only file."""
    widget = make_widget(lambda X: X.a, make_normal_table(20))
    output_path = tmp_path / "curves.csv"
    output_path.write_text("the old numbers")
    output_path.chmod(stat.S_IREAD)

    def add_read_only_check(method):
        def call_if_writable(*paths, **options):
            if paths[-1].exists() and not paths[-1].stat().st_mode & stat.S_IWRITE:
                raise PermissionError("Access is denied")
            return method(*paths, **options)

        return call_if_writable

    for method_name in ("replace", "unlink"):
        monkeypatch.setattr(Path, method_name, add_read_only_check(getattr(Path, method_name)))
    with pytest.raises(PermissionError):
        widget.save(output_path)
    assert list(tmp_path.iterdir()) == [output_path]
    assert output_path.read_text() == "the old numbers"
