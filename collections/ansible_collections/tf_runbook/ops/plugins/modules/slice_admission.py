"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: slice_admission
short_description: Say why a workload has no TPU slice yet
description:
  - If no Slice has this name, it looks for a Kueue Workload, JobSet or Job of the name, and gives
    the admission message and the partitions that it could use.
  - It looks in the namespace C(k8s_namespace), or else in all.
options:
  name:
    description: The name of a Slice or a workload. An empty name is an error.
    type: str
    required: true
extends_documentation_fragment: tf_runbook.ops.common
"""

EXAMPLES = """
- name: Explain the wait
  tf_runbook.ops.slice_admission:
    name: my-jobset
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
