class ModuleDocFragment:
    DOCUMENTATION = """
options:
  project_id:
    description: The Google Cloud project. The default comes from a C(gke_...) context name.
    type: str
  location:
    description: The cluster's region or zone, with the same default.
    type: str
  cluster_name:
    description: The GKE cluster's name, with the same default.
    type: str
"""
