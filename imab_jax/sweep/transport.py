"""Sending a group to a worker that may be unable to import the user's policy."""

import dataclasses
import pickle
import sys

import equinox as eqx
import jax

from imab_jax.policies.base import Policy
from imab_jax.sweep import catalogue, fingerprint
from imab_jax.sweep.groups import Group


def pack(group: Group) -> bytes:
    """A group as bytes. A user's policy travels with the code that it uses from its module."""
    import cloudpickle  # It comes with Dask.

    policy = catalogue.users_policy(group.settings)
    module = None if policy is None else sys.modules.get(type(policy).__module__)
    if module is None or module.__name__ in cloudpickle.list_registry_pickle_by_value():
        return cloudpickle.dumps(group)
    cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(group)
    finally:
        cloudpickle.unregister_pickle_by_value(module)


def unpack(packed: bytes) -> Group:
    """Undo `pack`, and check that a user's policy still computes what it did."""
    group: Group = pickle.loads(packed)
    if (sent := catalogue.users_policy(group.settings)) is None:
        return group
    policy = _registered(sent)
    group.settings = (
        policy if sent is group.settings else eqx.tree_at(lambda outer: outer.policy, group.settings, policy)
    )
    if fingerprint.code_digest(jax.tree.map(lambda x: x[0], policy), group.laws, afresh=True) != group.code:
        raise ValueError(
            f"{group.policy_names[0]} did not reach the workers intact. Check that they have the same versions of "
            "its libraries, and move any equinox.Module among its settings to another module that they can import."
        )
    return group


def _registered(policy: Policy) -> Policy:
    """The same policy, in a class whose settings JAX knows.

    cloudpickle makes a class empty and fills it in afterwards, so equinox registers it as a pytree with no settings.
    """
    kind = type(policy)
    again: Policy = object.__new__(type(kind)(kind.__name__, (kind,), {"__module__": kind.__module__}))  # type: ignore[misc]
    for field in dataclasses.fields(again):
        object.__setattr__(again, field.name, getattr(policy, field.name))
    return again
