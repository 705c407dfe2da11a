"""glum's generalized linear models, which take category columns and formulas."""

from collections.abc import Sequence

from effect_widgets._typing import Estimator
from effect_widgets.models.adapters._base import PredictFunction
from effect_widgets.models.adapters._regression.expression_outcome import ExpressionOutcomeAdapter, OutcomeExpression
from effect_widgets.models.adapters._regression.formula_outcome import create_matrix_builder
from effect_widgets.models.adapters.sklearn import SklearnAdapter
from effect_widgets.models.adapters.statsmodels.links import get_power_link_name
from effect_widgets.models.libraries import is_library_class
from effect_widgets.validation import format_list

_GENERATED_NAME_PREFIX = "_col_"


def _list_variables(specification: Estimator, source: str) -> list[str]:
    """Return the names that a formulaic ``ModelSpec`` takes from ``source``, which is "data" or "context"."""
    return sorted({str(variable.root) for variable in specification.variables_by_source.get(source, ())})


def _list_user_names(specification: Estimator) -> list[str]:
    """Return the names that a formula takes from the user's namespace."""
    from formulaic.transforms import TRANSFORMS

    return [name for name in _list_variables(specification, "context") if name not in TRANSFORMS]


class GlumAdapter(ExpressionOutcomeAdapter, SklearnAdapter):
    """A ``GeneralizedLinearRegressor`` or its cross-validated form. It stores neither its offset nor its weights."""

    priority = 45
    has_readable_state = False

    @property
    def _specification(self) -> Estimator:
        """The description of the right side of the formula, or None."""
        return getattr(self.estimator, "X_model_spec_", None)

    def get_fitted_flag(self) -> bool:
        return hasattr(self.estimator, "coef_")

    def get_refusal_message(self) -> str | None:
        if self._specification is None:
            return None
        names = _list_user_names(self._specification)
        if not names:
            return None
        return (
            f"The formula of this {self.get_class_name()} uses {format_list(names)}, which glum does not store. Pass a "
            "function that provides them: lambda X: model.predict(X, context=globals())."
        )

    def get_raw_score_function(self) -> PredictFunction:
        return self.estimator.linear_predictor

    def has_binary_outcome(self) -> bool:
        return type(self.estimator.family_instance).__name__ == "BinomialDistribution"

    def _read_outcome_expression(self) -> OutcomeExpression | None:
        specification = getattr(self.estimator, "y_model_spec_", None)
        if specification is None:
            return None
        build_matrix = None
        if not _list_user_names(specification):
            build_matrix = create_matrix_builder(specification)
        return OutcomeExpression(str(specification.formula), _list_variables(specification, "data"), build_matrix)

    def get_column_names(self) -> list[str] | None:
        if self._specification is not None:
            return _list_variables(self._specification, "data")
        # feature_names_ has an entry for each category, and term_names_ repeats the name of their column.
        names = list(dict.fromkeys(getattr(self.estimator, "term_names_", ())))
        if not names or str(names[0]).startswith(_GENERATED_NAME_PREFIX):
            return None
        return names

    def get_formula(self) -> str:
        if self._specification is None:
            return ""
        return f"~ {self._specification.formula}"

    def find_categorical_columns(self, column_count: int) -> Sequence[int]:
        category_columns = getattr(self.estimator, "categorical_levels_", {})
        return [index for index, name in enumerate(self.get_column_names() or ()) if name in category_columns]

    def get_link_function_name(self) -> str:
        link = self.estimator.link_instance
        if not type(link).__module__.startswith("glum."):
            return f"custom({type(link).__name__})"
        name = type(link).__name__.lower().removesuffix("link")
        if name != "tweedie":
            return name
        if link.power == 1:
            return "log"
        return get_power_link_name(1 - float(link.power))

    def is_linear(self) -> bool:
        if not is_library_class(self.estimator, "GeneralizedLinearRegressor", "GeneralizedLinearRegressorCV"):
            return False
        return self._specification is None and not getattr(self.estimator, "categorical_levels_", None)


ADAPTER_CLASS = GlumAdapter
