class ModuleDocFragment:
    DOCUMENTATION = """
options:
  has:
    description: Fields that an object must have, written as a patch is. Null means absent.
    type: dict
  condition:
    description: A status condition that must be True, or C(TYPE=False).
    type: str
  count:
    description:
      - How many objects must match. Without any count, every chosen object must match, and
        there must be at least one.
    type: int
  min_count:
    description: How many must match at least.
    type: int
  max_count:
    description: How many may match at most.
    type: int
  message:
    description: A sentence to put first in the finding.
    type: str
"""
