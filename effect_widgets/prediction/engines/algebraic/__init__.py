"""Engines that evaluate a model's fitted parameters directly."""
