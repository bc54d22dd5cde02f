"""What the actions share. Importing it checks that the engine is there, and is ours."""

from ansible.errors import AnsibleError

COLLECTION_VERSION = "0.1.0"

try:
    from tf_runbook import __version__ as engine_version
except ImportError:
    raise AnsibleError(
        "The collection tf_runbook.ops needs the Python package tf-runbook. Install it into the "
        "environment that runs Ansible."
    ) from None

if engine_version != COLLECTION_VERSION:
    raise AnsibleError(
        f"This copy of tf_runbook.ops is {COLLECTION_VERSION}, but the Python package tf-runbook "
        f"is {engine_version}. Remove the copy, which hides the package's own: {__file__}"
    )
