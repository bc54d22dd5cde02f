class ModuleDocFragment:
    DOCUMENTATION = """
options: {}
author: The tf-runbook developers
requirements:
  - The Python package tf-runbook, on the controller.
notes:
  - It runs on the controller, and supports check mode.
  - The host variables C(k8s_kubeconfig) and C(k8s_context) choose the cluster. Without them a
    host of the group C(clusters) uses the context of its own name, and any other host uses
    kubectl's current context.
"""
