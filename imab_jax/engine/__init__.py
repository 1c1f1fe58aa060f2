"""The state, one round, and `scan` and `vmap` over it."""
