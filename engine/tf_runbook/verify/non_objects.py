"""Documents with no apiVersion or kind: broken manifests, or YAML for some other tool."""

import re

from tf_runbook.manifests.objects import Manifest
from tf_runbook.manifests.rules import Fault
from tf_runbook.manifests.spelling import misspellings
from tf_runbook.verify import file_rules as rules


def _identity_keys(manifest: Manifest) -> dict[str, str | None]:
    """How apiVersion and kind are spelt, if at all."""
    keys = tuple(manifest.value) if isinstance(manifest.value, dict) else ()
    return {
        meant: meant if meant in keys else next(iter(misspellings(meant, keys)), None)
        for meant in ("apiVersion", "kind")
    }


def resembles_object(manifest: Manifest) -> bool:
    """A Helm Chart.yaml has an apiVersion, and other files a kind; neither has both or a spec."""
    written = [key for key in _identity_keys(manifest).values() if key]
    has_body = bool(written) and ("metadata" in manifest.value or "spec" in manifest.value)
    return bool(manifest.path) or len(written) == 2 or has_body


def may_hold_manifest(text: bytes) -> bool:
    """For text that does not parse, as an Ansible template or a tsconfig.json may not."""
    keys = rb"apiVersion|apiversion|[kK]ind[\"']?\s*:|tiers\s*:"
    return re.search(keys, text) is not None


def not_an_object(manifest: Manifest) -> Fault:
    if not isinstance(manifest.value, dict):
        what = "a list" if isinstance(manifest.value, list) else "a single value"
        return Fault(rules.NOT_AN_OBJECT, "error", (), f"This is {what}, not a Kubernetes object.")
    present = {"apiVersion": manifest.api_version, "kind": manifest.kind}
    missing = [name for name, value in present.items() if not value]
    message = f"The document has no {' and no '.join(missing)}."
    for meant, written in _identity_keys(manifest).items():
        if written and written != meant:
            message += f" Did you mean {meant}?"
            return Fault(rules.NOT_AN_OBJECT, "error", (written,), message, f"Write {meant}.", True)
    return Fault(rules.NOT_AN_OBJECT, "error", (), message)
