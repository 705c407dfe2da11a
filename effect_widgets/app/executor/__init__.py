"""Runs the calls of a plan, and displays the results of those that succeed."""

from effect_widgets.app.executor.plan_executor import PlanExecutor, ViewDisplay

__all__ = ["PlanExecutor", "ViewDisplay"]
