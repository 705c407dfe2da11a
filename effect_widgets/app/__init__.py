"""The state, the plan of calls that it translates to, and the background work that runs them. No GUI toolkit."""
