"""Three bundled real datasets, and a simulated dataset whose true effect is known."""

from effect_widgets.datasets.bundled import load_bikes, load_concrete, load_penguins
from effect_widgets.datasets.simulation import Simulation, make_correlated

__all__ = ["Simulation", "load_bikes", "load_concrete", "load_penguins", "make_correlated"]
