"""Generation of the Python statements that construct a view's explainers."""

from collections.abc import Hashable, Iterable
from dataclasses import fields
from typing import Any

from effect_widgets.app.plan import ExplainersByName
from effect_widgets.export.code_expressions import ExpressionFormatter
from effect_widgets.settings import Settings, select_output
from effect_widgets.validation import coerce_to_tuple


class ExplainerFormatter:
    """A formatter of ``Explainer(...)`` expressions. It records the variables that they require in ``expressions``."""

    def __init__(self, settings: Settings, explainers: ExplainersByName, expressions: ExpressionFormatter) -> None:
        self._settings = settings
        self._explainers = explainers
        self._format_value = expressions.format_value
        self._required_variables = expressions.required_variables
        self._table = explainers[settings.model].scope.table
        self.has_named_explainers = list(explainers) != [None]
        scopes = [explainer.scope for explainer in explainers.values()]
        is_split = any(scope.segment.row_mask is not None for scope in scopes)
        are_segments_of_one_model = is_split and len({scope.model_key for scope in scopes}) == 1
        self._has_model_dict = self.has_named_explainers and not are_segments_of_one_model
        self._table_options = self._table.options
        if self._has_model_dict and len(explainers) > 1:
            # The widget's models share one table, but each statement makes its own.
            self._table_options = self._table.build_standalone_options()
        self._require_inputs(has_separate_tables=scopes[0].segment.is_separate_table)

    def format_statements(self) -> list[str]:
        """Return the lines that assign ``ex``, and ``explainers`` if the explainers are named."""
        if not self.has_named_explainers:
            return [f"ex = {self._format_explainer(None)}"]
        entries = [f"    {self._format_value(name)}: {self._format_explainer(name)}," for name in self._explainers]
        return ["explainers = {", *entries, "}", f"ex = explainers[{self._format_value(self._settings.model)}]"]

    def _require_inputs(self, has_separate_tables: bool) -> None:
        if self._has_model_dict:
            self._required_variables["models"] = "a dict of the fitted models by name"
        else:
            self._required_variables["model"] = "as fitted"
        if has_separate_tables:
            self._required_variables["X"] = "the tables, one after the other"
        else:
            self._required_variables["X"] = "the table"
        if self._table.y is not None:
            self._required_variables["y"] = "the outcomes"

    def _format_explainer(self, model_name: Hashable) -> str:
        arguments = [f"models[{self._format_value(model_name)}]" if self._has_model_dict else "model", "X"]
        if self._table.y is not None:
            arguments.append("y")
        explainer = select_output(self._explainers[model_name], self._settings.output)
        for options in (self._table_options, explainer.scope.model_options):
            for field in fields(options):
                value = getattr(options, field.name)
                is_default = isinstance(value, str | int | None) and value == field.default
                if not is_default:
                    arguments.append(f"{field.name}={self._format_option(field.name, value, model_name)}")
        arguments.append(f"output={self._format_value(explainer.output)}")
        constructor_call = f"Explainer({', '.join(arguments)})"
        return constructor_call + self._format_split_calls(model_name) + self._format_bootstrap_call(model_name)

    def _format_option(self, option_name: str, value: Any, model_name: Hashable) -> str:
        """Format an option of ``Explainer``: as a literal if it is short plain data, or else as a required variable."""
        if option_name == "categorical" and value is not False:
            return self._format_categorical_option()
        if option_name == "missing_values":
            return self._format_missing_values_option(value)
        if isinstance(value, str | int) or (option_name == "groups" and self._table.is_binning_name(value)):
            return self._format_value(value)
        if option_name == "one_hot":
            columns_by_group = {group: coerce_to_tuple(option_name, columns) for group, columns in value.items()}
            return self._format_value(columns_by_group)
        if option_name == "groups":  # The variable ``groups`` is that of ``bootstrap``.
            self._required_variables["row_groups"] = "the group of each row"
            return "row_groups"
        variable_name = option_name
        model_options = [explainer.scope.model_options for explainer in self._explainers.values()]
        if any(getattr(options, option_name, value) is not value for options in model_options):
            variable_name += f"_{list(self._explainers).index(model_name)}"
        if option_name == "sample_weight":
            description = "the rows' weights"
        else:
            description = "as it was given"
        self._required_variables[variable_name] = description
        return variable_name

    def _format_missing_values_option(self, names: Iterable[Hashable]) -> str:
        """Format the codes of the columns ``names``, each as a scalar if it is the only one."""
        codes_by_name = {}
        for name in names:
            codes = self._table.missing_codes.get(self._table.get_column_index(name), ())
            codes_by_name[name] = codes[0] if len(codes) == 1 else codes
        return self._format_value(codes_by_name)

    def _format_categorical_option(self) -> str:
        """Format a dict of category names by feature, or a tuple of features if none has category names."""
        table = self._table
        names_by_feature: dict[Hashable, object] = {}
        for column_index, category_names in table.declared_categorical.items():
            feature_name = table.column_names[column_index]
            if category_names:
                names_by_feature[feature_name] = dict(category_names)
            else:
                names_by_feature[feature_name] = category_names
        for group_name, one_hot_names in table.one_hot_category_names.items():
            names_by_feature[group_name] = dict(one_hot_names)
        if any(names_by_feature.values()):
            return self._format_value(names_by_feature)
        return self._format_value(list(names_by_feature))

    def _format_split_calls(self, model_name: Hashable) -> str:
        split_path = self._explainers[model_name].scope.segment.split_path
        if split_path is not None:
            return "".join(f".split({self._format_value(by)})[{self._format_value(key)}]" for by, key in split_path)
        mask_description = "a mask of the segment's rows"
        if self.has_named_explainers:
            self._required_variables["members"] = f"a dict with, for each name, {mask_description}"
            return f".split(members[{self._format_value(model_name)}])[True]"
        self._required_variables["members"] = mask_description
        return ".split(members)[True]"

    def _format_bootstrap_call(self, model_name: Hashable) -> str:
        refits = self._explainers[model_name].scope.refits
        if refits is None:
            return ""
        config = refits.config
        was_passed_by_keyword = {
            "groups": config.has_groups_argument,
            "fit": config.fit_function is not None,
            "train": config.segment.table is not self._table or config.segment.row_mask is not None,
        }
        arguments = [str(config.refit_count)]
        for keyword, was_passed in was_passed_by_keyword.items():
            if was_passed:
                self._required_variables[keyword] = "as it was given to bootstrap"
                arguments.append(f"{keyword}={keyword}")
        return f".bootstrap({', '.join(arguments)})"
