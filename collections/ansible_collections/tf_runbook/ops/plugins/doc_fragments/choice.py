class ModuleDocFragment:
    DOCUMENTATION = """
options:
  name:
    description: One name, or a list of them. Give exactly one of name, selector and all.
    type: raw
  selector:
    description: A label selector, as for kubectl. An empty one is an error.
    type: str
  all:
    description: Every object of the kind.
    type: bool
    default: false
"""
