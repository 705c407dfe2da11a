"""The names of statsmodels' link functions. Equal functions have the same name, and distinct ones do not."""

from effect_widgets._typing import Estimator
from effect_widgets.models.adapters.statsmodels.stored_data import has_base_class

_LINK_NAME_BY_MODEL_CLASS = {"Logit": "logit", "MNLogit": "logit", "Probit": "probit", "CountModel": "log"}
_LINK_NAME_BY_DISTRIBUTION = {"norm": "probit", "logistic": "logit", "cauchy": "cauchy"}
_LINK_NAME_BY_POWER = {1: "identity", 0.5: "sqrt", -1: "inversepower", -2: "inversesquared"}


def get_model_link_name(model: Estimator) -> str:
    """Return the name of the link function of ``model``."""
    if hasattr(model, "family"):
        return _get_link_name(model.family.link)
    if has_base_class(model, "BetaModel"):
        return _get_link_name(model.link)
    if has_base_class(model, "OrderedModel"):
        return _get_distribution_link_name(model.distr)
    for class_name, link_name in _LINK_NAME_BY_MODEL_CLASS.items():
        if has_base_class(model, class_name):
            return link_name
    return "identity"


def get_power_link_name(power: float) -> str:
    """Return the name of the link function that raises the mean to ``power``."""
    return _LINK_NAME_BY_POWER.get(power, f"power({power:g})")


def _get_link_name(link: Estimator) -> str:
    link_class = type(link)
    if not link_class.__module__.startswith("statsmodels."):
        return f"custom({link_class.__name__})"
    if has_base_class(link, "Power"):
        return get_power_link_name(link.power)
    if has_base_class(link, "CDFLink"):
        return _get_distribution_link_name(link.dbn)
    if has_base_class(link, "NegativeBinomial"):
        return f"negativebinomial({link.alpha:g})"
    return link_class.__name__.lower()


def _get_distribution_link_name(distribution: Estimator) -> str:
    """Return the name of the link whose inverse is the distribution function of ``distribution``."""
    if not type(distribution).__module__.startswith("scipy."):
        return f"custom({type(distribution).__name__})"
    # A frozen distribution has parameters, and keeps its family in dist.
    if hasattr(distribution, "dist"):
        parameters = ", ".join(map(str, [*distribution.args, *distribution.kwds.items()]))
        return f"cdf({distribution.dist.name}({parameters}))"
    return _LINK_NAME_BY_DISTRIBUTION.get(distribution.name, f"cdf({distribution.name})")
