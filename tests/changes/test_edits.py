"""Seeded properties of patches, and which values count as secret."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tf_runbook.kube.patches import edited, value_at
from tf_runbook.kube.secrets import HIDDEN, redacted
from tf_runbook.model.changes import Edit
from tf_runbook.objects.edits import differences

KEYS = st.sampled_from("abc")
SCALARS = st.integers(0, 2) | st.sampled_from(["", "x"])


def trees(leaves):
    def containers(inner):
        maps = st.dictionaries(KEYS, inner, min_size=1, max_size=3)
        named = st.dictionaries(KEYS, maps, min_size=1, max_size=2)
        return maps | named.map(lambda items: [{"name": n, **rest} for n, rest in items.items()])

    return st.dictionaries(KEYS, st.recursive(leaves, containers, max_leaves=6), max_size=3)


@given(trees(SCALARS), trees(SCALARS | st.none()))
def test_a_patch_is_idempotent_and_its_inverse_restores_each_field(current, patch):
    edits = list(differences(current, patch))
    patched = edited(current, edits)
    assert list(differences(patched, patch)) == []
    restored = edited(patched, [Edit(path=e.path, before=e.after, after=e.before) for e in edits])
    for edit in edits:
        assert value_at(restored, edit.path) == value_at(current, edit.path) == edit.before


@pytest.mark.parametrize(
    ("value", "is_secret"),
    [
        ({"env": [{"name": "WANDB_API_KEY", "value": "x"}]}, True),
        ({"data": {"db.password": "x"}}, True),
        ({"data": {"url": "postgres://me:x@db/a"}}, True),
        ({"args": ["--hf-token=x"]}, True),
        ({"env": [{"name": "MAX_TOKENS", "value": "5"}]}, False),
        ({"secretKeyRef": {"name": "a", "key": "b"}}, False),
        ({"metadata": {"labels": {"has-token": "yes"}}}, False),
    ],
)
def test_what_looks_secret(value, is_secret):
    assert (HIDDEN in str(redacted("Pod", value))) == is_secret
