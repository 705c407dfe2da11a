"""The table of the widget tests. Its features ``a`` and ``b`` are correlated."""

from tests.support.tables import make_normal_table

X = make_normal_table(120, correlation=0.8)
