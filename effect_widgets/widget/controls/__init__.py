"""The controls that change the widget's settings."""
