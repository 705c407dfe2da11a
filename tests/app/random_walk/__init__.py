import pytest

pytest.register_assert_rewrite("tests.app.random_walk.assertions")
