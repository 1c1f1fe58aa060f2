"""The policy that own_policy.toml names."""

import jax.numpy as jnp

import imab_jax as imab


class RootUCB(imab.IndexPolicy):
    c: float = 1.0

    def index(self, arm, t):
        return arm.entropy + self.c * jnp.sqrt(jnp.log(t) / arm.pulls)
