"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: manifest_check
short_description: Check TPU, TensorFusion, Volcano and GPU manifests
description:
  - Runs the rules of C(tf-runbook verify) over files on the controller, and adds their findings
    to the report with file, line and column.
  - Findings do not fail the task. Input that cannot be read does, as does input with no objects.
options:
  paths:
    description: Files or folders of manifests, from the folder that Ansible was started in.
    type: list
    elements: str
    required: true
  schema:
    description: Files or folders of CRDs to validate against.
    type: list
    elements: str
  exclude:
    description: Shell patterns of paths to leave out.
    type: list
    elements: str
  config:
    description: The file of exclusions and suppressions, if not the nearest C(.tf-runbook.yaml).
    type: str
  live:
    description:
      - Take CRDs from the cluster, and check references to its slices, queues and pools.
      - The variable C(k8s_namespace) is the namespace of objects that name none.
    type: bool
    default: false
extends_documentation_fragment: tf_runbook.ops.common
"""

EXAMPLES = """
- name: Check what is about to be applied
  tf_runbook.ops.manifest_check:
    paths: [deploy/]
    live: true
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
