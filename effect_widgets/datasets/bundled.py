"""Loaders for the files in ``data/``, whose sources and licences are in ``data/NOTICE.md``."""

from importlib.resources import files

import pandas as pd

_BIKE_CATEGORIES = {
    "season": ["winter", "spring", "summer", "autumn"],
    "mnth": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "weathersit": ["clear", "cloudy/misty", "light rain/snow", "heavy rain/snow"],
    "holiday": ["no", "yes"],
    "workingday": ["no", "yes"],
}


def _read_dataset(name: str, target_name: str) -> tuple[pd.DataFrame, pd.Series]:
    with files("effect_widgets.datasets").joinpath("data", f"{name}.csv").open("rb") as file:
        table = pd.read_csv(file)
    return table.drop(columns=target_name), table[target_name]


def load_concrete() -> tuple[pd.DataFrame, pd.Series]:
    """Load 1,030 concrete mixtures and their strength (Yeh, 1998; CC BY 4.0).

    Returns
    -------
    X : DataFrame of shape (1030, 8)
        Seven ingredients in kg/m³, and ``age`` in days.
    y : Series of shape (1030,)
        ``compressive_strength`` in MPa.

    See Also
    --------
    make_correlated : Data whose true effect is known.

    Examples
    --------
    >>> datasets.load_concrete()[0].shape
    (1030, 8)
    """
    return _read_dataset("concrete", "compressive_strength")


def load_bikes() -> tuple[pd.DataFrame, pd.Series]:
    """Load the hourly bike rentals of 2011 in Washington, DC (Fanaee-T and Gama, 2013; CC BY 4.0).

    Returns
    -------
    X : DataFrame of shape (8645, 10)
        The hour ``hr``, ``temp`` in °C, ``hum`` in percent, a normalised ``windspeed``, and six categorical
        columns: ``season``, ``mnth``, ``weekday``, ``weathersit``, ``holiday`` and ``workingday``.
    y : Series of shape (8645,)
        ``bikers``, the rentals in that hour.

    See Also
    --------
    make_correlated : Data whose true effect is known.

    Examples
    --------
    >>> datasets.load_bikes()[0].shape
    (8645, 10)
    """
    X, y = _read_dataset("bikes", "bikers")
    dtypes = {
        name: pd.CategoricalDtype(categories, ordered=len(categories) > 2)
        for name, categories in _BIKE_CATEGORIES.items()
    }
    return X.astype(dtypes), y


def load_penguins() -> tuple[pd.DataFrame, pd.Series]:
    """Load 344 Palmer penguins, including missing values (Horst, Hill and Gorman, 2020; CC0).

    Returns
    -------
    X : DataFrame of shape (344, 7)
        Four body measurements, ``year``, and the text columns ``island`` and ``sex``.
    y : Series of shape (344,)
        ``species``: Adelie, Chinstrap or Gentoo.

    See Also
    --------
    make_correlated : Data whose true effect is known.

    Examples
    --------
    >>> datasets.load_penguins()[0].shape
    (344, 7)
    """
    return _read_dataset("penguins", "species")
