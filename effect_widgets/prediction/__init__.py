"""Running an engine: batches, their cost, the cache, and checks that the model has not changed."""
