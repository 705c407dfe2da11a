"""Factories for controls, and formatters for HTML, that the panels share."""

from collections.abc import Callable, Iterable, Sequence
from importlib.resources import files
from typing import Any

import ipywidgets as ipw

from effect_widgets.methods import METHOD_SPECS, SELECTABLE_METHODS
from effect_widgets.plotting.labels import escape_markup, shorten_label, shorten_labels
from effect_widgets.settings import OPTIONS
from effect_widgets.widget.hosts import PLACEHOLDER_LABEL, build_label_traits
from effect_widgets.widget.updates import observe_user_change, suppress_callbacks


def create_style_sheet(extra_css: str) -> ipw.HTML:
    """Return a hidden widget with the package's CSS, followed by ``extra_css``."""
    css = files("effect_widgets.widget").joinpath("style.css").read_text(encoding="utf-8")
    css += "".join(f".ew .ew-{name} {{ --accent: {METHOD_SPECS[name].color}; }}" for name in SELECTABLE_METHODS)
    return ipw.HTML(f"<style>{css}{extra_css}</style>", layout={"display": "none"})


def format_html_text(value: object, max_length: int | None = None, alternatives: Iterable[object] = ()) -> str:
    """Escape ``value`` as HTML. Text over ``max_length`` is shortened among ``alternatives``, and gets a tooltip."""
    text = str(value)
    if max_length is None or len(text) <= max_length:
        return escape_markup(text)
    return f'<span title="{escape_markup(text)}">{escape_markup(shorten_label(text, max_length, alternatives))}</span>'


def format_html_with_tooltip(value: object) -> str:
    """Escape ``value`` as HTML with the full text in a tooltip, for an element that CSS may truncate."""
    text = escape_markup(str(value))
    return f'<span title="{text}">{text}</span>'


def format_color_swatch(color: str) -> str:
    """Return a swatch to precede a curve's name. As a text color, ``color`` would have too little contrast."""
    return f'<i class="ew-swatch" style="background:{color}"></i>'


def format_warnings_html(warnings: list[str]) -> str:
    return "".join(f'<p class="ew-warning">{format_html_text(warning)}</p>' for warning in warnings)


def format_error_html(message: object) -> str:
    return f'<div class="ew-error" role="alert">{format_html_text(message)}</div>'


def get_option_help(option_name: str) -> str:
    return OPTIONS[option_name].help


def create_hbox(*children: ipw.Widget, css_class: str = "ew-row") -> ipw.HBox:
    return ipw.HBox(children, _dom_classes=(css_class,))  # add_class would send a second message.


def create_spacer() -> ipw.Box:
    """Return an empty box that fills the remaining width of its row."""
    return ipw.Box(layout={"flex": "1"})


def create_button(label: str, tooltip: str, on_click: Callable[[], object]) -> ipw.Button:
    button = ipw.Button(description=label, tooltip=tooltip)
    button.on_click(lambda _: on_click())
    return button


def create_toggle_button(label: str, tooltip: str) -> ipw.ToggleButton:
    return ipw.ToggleButton(description=label, tooltip=tooltip)


def create_checkbox(label: str, tooltip: str) -> ipw.Checkbox:
    return ipw.Checkbox(indent=False, **build_label_traits(label, tooltip))


def create_dropdown(label: str, tooltip: str, options: Sequence[object] = ()) -> ipw.Dropdown:
    return ipw.Dropdown(options=options, **build_label_traits(label or PLACEHOLDER_LABEL, tooltip))


def build_labeled_options[T](values: Iterable[T], max_length: int = 60) -> list[tuple[str, T]]:
    """Return the (label, value) options of a selection widget, with distinct labels of at most ``max_length``."""
    values = list(values)
    return list(zip(shorten_labels(values, max_length), values, strict=True))


def build_display_traits(is_visible: bool) -> dict[str, str | None]:
    """Return the traits of a ``Layout`` that show or hide its widget."""
    return {"display": None if is_visible else "none"}


def set_visible(widget: ipw.Widget, is_visible: bool) -> None:
    widget.layout.display = None if is_visible else "none"


class BoundControls[StateT]:
    """A group of controls whose values are bound to traits of ``state``."""

    def __init__(self, state: StateT) -> None:
        self.state = state
        self._controls_by_trait: dict[str, ipw.Widget] = {}

    def bind_control[W: ipw.Widget](self, trait_name: str, control: W) -> W:
        """Set the trait when the user changes ``control``, and return ``control``."""
        self._controls_by_trait[trait_name] = control
        return observe_user_change(control, lambda value: setattr(self.state, trait_name, value))

    def sync_controls(self, settings: Any) -> None:
        """Copy each bound trait of ``settings`` to its control."""
        with suppress_callbacks():
            for trait_name, control in self._controls_by_trait.items():
                control.value = getattr(settings, trait_name)
