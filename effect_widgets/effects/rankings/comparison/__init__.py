"""The comparison of two models' effects, behind ``Explainer.compare_models``."""
