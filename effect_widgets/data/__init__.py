"""Validated and normalized input data: tables, features and the dependencies between columns."""
