"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: slice_timeline
short_description: Merge a TPU slice's Cloud Logging entries and events
description:
  - It covers 30 minutes either side of O(timestamp). Without a project or Google credentials it
    shows the events, and says what was not read.
options:
  name:
    description: The name of the Slice. An empty name is an error.
    type: str
    required: true
  timestamp:
    description: RFC 3339, also with a space, or such as C(2h ago). UTC unless it has an offset.
    type: str
extends_documentation_fragment:
  - tf_runbook.ops.gke
  - tf_runbook.ops.common
"""

EXAMPLES = """
- name: Show the timeline
  tf_runbook.ops.slice_timeline:
    name: train-a
    timestamp: 2h ago
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
