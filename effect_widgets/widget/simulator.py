"""A widget that compares the effect methods on simulated data, where the true effect is known."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import bqplot as bq
import ipywidgets as ipw
import traitlets

from effect_widgets._typing import FloatArray
from effect_widgets.app.job import Job, JobStatus
from effect_widgets.app.scheduler import Scheduler
from effect_widgets.datasets import make_correlated
from effect_widgets.explainer import Explainer
from effect_widgets.plotting.scene.scene import Scene
from effect_widgets.plotting.views.snapshot import Snapshot
from effect_widgets.results import Curve
from effect_widgets.validation import format_unknown_name_error
from effect_widgets.widget.canvas import Canvas
from effect_widgets.widget.components import (
    BoundControls,
    create_button,
    create_dropdown,
    create_hbox,
    create_style_sheet,
)
from effect_widgets.widget.controls.status_bar import StatusBar
from effect_widgets.widget.hosts import build_label_traits
from effect_widgets.widget.live_box import LiveBox, bind_weakly
from effect_widgets.widget.simulator_models import MODEL_FACTORIES
from effect_widgets.widget.simulator_plots import X1_GRID, build_simulator_scene, compute_errors, render_side_panel_html


class _SliderSpec(NamedTuple):
    """The label, tooltip and step of a slider."""

    label: str
    tooltip: str
    step: float


_SLIDER_SPECS = {
    "correlation": _SliderSpec("Correlation", "Between x1 and x2", 0.01),
    "interaction": _SliderSpec("Interaction", "The coefficient of x1·x3", 0.1),
    "noise": _SliderSpec("Noise", "The standard deviation of the noise in y", 0.05),
    "n_rows": _SliderSpec("Rows", "The size of the sample", 50),
}
"""The slider for each argument of ``make_correlated`` other than ``random_state``."""
_TRAIT_NAMES = [*_SLIDER_SPECS, "model", "random_state"]
_ICE_ROW_COUNT = 30
_MAX_PREVIOUS_PDPS = 20


@dataclass(frozen=True)
class _SimulationSettings:
    """The values of all the traits except ``random_state``."""

    model_name: str
    slider_values: dict[str, Any]


@dataclass(frozen=True, eq=False)
class _PdpHistory:
    """The PDP of each sample that was drawn with ``settings``, oldest first."""

    settings: _SimulationSettings | None
    pdps_by_seed: dict[int, FloatArray]

    def get_previous_pdps(self, settings: _SimulationSettings, seed: int) -> dict[int, FloatArray]:
        """Return the most recent PDPs for seeds other than ``seed``, or none if ``settings`` have changed."""
        if settings != self.settings:
            return {}
        entries = [(other_seed, pdp) for other_seed, pdp in self.pdps_by_seed.items() if other_seed != seed]
        return dict(entries[-_MAX_PREVIOUS_PDPS:])


class SimulatorWidget(LiveBox):
    """A widget that fits a model to ``datasets.make_correlated`` and plots its effects of ``x1`` with the true one.

    Parameters
    ----------
    **traits
        Any of the attributes below, which are synchronized with the controls in both directions.

    Attributes
    ----------
    correlation : float
        From −0.99 to 0.99.
    interaction : float
        From 0 to 3.
    noise : float
        From 0 to 1.5.
    n_rows : int
        From 100 to 2,000.
    model : {"polynomial", "forest", "linear", "true function"}
        The polynomial has degree 5.
    random_state : int
        **Resample** increments it. The PDPs of up to 20 previous samples replace the ICE curves until a setting
        changes.

    Examples
    --------
    >>> errors = SimulatorWidget(correlation=0.9).wait().errors
    >>> errors["ale"] < errors["m_plot"]
    True
    """

    correlation = traitlets.Float(0.0, min=-0.99, max=0.99)
    interaction = traitlets.Float(0.0, min=0.0, max=3.0)
    noise = traitlets.Float(0.3, min=0.0, max=1.5)
    n_rows = traitlets.Int(500, min=100, max=2000)
    model = traitlets.Enum(list(MODEL_FACTORIES), "polynomial")
    random_state = traitlets.Int(0, min=0)

    def __init__(self, **traits: object) -> None:
        for name in traits.keys() - {*_TRAIT_NAMES, "layout"}:
            raise TypeError(format_unknown_name_error("keyword", name, _TRAIT_NAMES, "SimulatorWidget takes"))
        super().__init__(**traits)
        self.results: dict[str, Curve] = {}
        """The displayed PDP, M-plot and ALE, centered at 0."""
        self._scene: Scene | None = None
        self._pdp_history = _PdpHistory(None, {})
        self._scheduler = Scheduler(bind_weakly(self._report_status))
        self._status_bar = StatusBar(self._scheduler.pause_job, self._scheduler.resume_job)
        self._controls = BoundControls(self._proxy)
        self._canvas = Canvas(self._proxy)
        self._side_panel = ipw.HTML().add_class("ew-card")
        self.children = self._create_children()
        self._retained_components = (self._canvas, self._status_bar)
        self.observe(lambda _: self._submit_simulation(), _TRAIT_NAMES)
        self._submit_simulation(first_draw_timeout=1.0)

    @property
    def errors(self) -> dict[str, float]:
        """Each method's root mean square distance from the true effect, after removing any constant offset."""
        return compute_errors(self.results)

    @property
    def figure(self) -> bq.Figure:
        """The bqplot Figure."""
        self._publish()  # The figure may be displayed on its own, and outlive every reference to this widget.
        return self._canvas.figure

    def wait(self) -> "SimulatorWidget":
        """Block until the plot is final, and return this widget.

        See Also
        --------
        ExplainerWidget.wait : The same for a model of your own.

        Examples
        --------
        >>> SimulatorWidget(model="true function").wait().errors["pdp"] < 1e-9
        True
        """
        if self._scheduler:
            self._scheduler.wait_until_done()
        self._flush_deferred_draws()
        return self

    def __repr__(self) -> str:
        return f"SimulatorWidget(correlation={self.correlation}, model={self.model!r})"

    def _create_children(self) -> list[ipw.Widget]:
        sliders = [create_hbox(self._controls.bind_control(name, self._create_slider(name))) for name in _SLIDER_SPECS]
        model_dropdown = create_dropdown("Model", "The model that is fitted to the sample", list(MODEL_FACTORIES))
        self._controls.bind_control("model", model_dropdown)
        formula = ipw.HTML("y = sin(π·x1) + 2·x2 + interaction·x1·x3 + noise", layout={"flex": "1"})
        on_click = bind_weakly(self._increment_random_state)
        resample_button = create_button("Resample", "Draw another sample and refit", on_click)
        side_box = ipw.VBox([self._side_panel]).add_class("ew-side")
        return [
            create_style_sheet(self._snapshots.hide_css_rule),
            create_hbox(formula, model_dropdown, resample_button),
            self._status_bar.message_html,
            self._canvas.legend,
            create_hbox(self._canvas.figure, side_box, css_class="ew-middle"),
            ipw.GridBox(sliders).add_class("ew-sliders").add_class("ew-wide-labels"),
        ]

    def _create_slider(self, trait_name: str) -> ipw.Widget:
        spec = _SLIDER_SPECS[trait_name]
        trait = self.traits()[trait_name]
        if isinstance(spec.step, int):
            slider_class = ipw.IntSlider
        else:
            slider_class = ipw.FloatSlider
        label_traits = build_label_traits(spec.label, spec.tooltip)
        return slider_class(getattr(self, trait_name), min=trait.min, max=trait.max, step=spec.step, **label_traits)

    def _increment_random_state(self) -> None:
        self.random_state += 1

    def _report_status(self, status: JobStatus, completed_fraction: float, error: BaseException | None) -> None:
        self._status_bar.show_status(status, completed_fraction, error)
        self._schedule_snapshot(status)

    def _submit_simulation(self, first_draw_timeout: float = 0.15) -> None:
        self._is_page_loading = False
        self._controls.sync_controls(self)
        settings = _SimulationSettings(self.model, {name: getattr(self, name) for name in _SLIDER_SPECS})
        if self._scheduler:
            target = partial(bind_weakly(self._run_simulation), settings, self.random_state)
            self._scheduler.submit_job(target, None, first_draw_timeout)
        self._flush_deferred_draws()

    def _run_simulation(self, settings: _SimulationSettings, seed: int, job: Job) -> None:
        simulation = make_correlated(**settings.slider_values, random_state=seed)
        model = MODEL_FACTORIES[settings.model_name](simulation)
        explainer = Explainer(model, simulation.X, simulation.y, engine="generic")
        curves_by_method = {
            "m_plot": explainer.m_plot("x1", anchor=0),
            "ale": explainer.ale("x1", anchor=0),
            "pdp": explainer.pdp("x1", grid=X1_GRID, anchor=0),
        }
        previous_pdps = self._pdp_history.get_previous_pdps(settings, seed)
        ice = explainer.sample(_ICE_ROW_COUNT).ice("x1", grid=X1_GRID, anchor=0)
        scene = build_simulator_scene(curves_by_method, ice, list(previous_pdps.values()))
        job.raise_if_cancelled()
        side_panel_html = render_side_panel_html(simulation, curves_by_method)
        self._canvas.draw_scene(scene, (self._side_panel, {"value": side_panel_html}))
        self.results = curves_by_method
        self._scene = scene
        self._pdp_history = _PdpHistory(settings, previous_pdps | {seed: curves_by_method["pdp"].values})

    def _build_snapshot(self) -> Snapshot | None:
        if not self._scene:
            return None
        return self._scene, [f"Model: {self.model} · correlation {self.correlation:g} · {self.n_rows:,} rows"]
