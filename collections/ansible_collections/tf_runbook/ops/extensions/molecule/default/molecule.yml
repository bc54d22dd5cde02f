---
# Runs the shipped runbooks by their collection names against the lab.
ansible:
  env:
    KUBECONFIG: ${MOLECULE_EPHEMERAL_DIRECTORY}/state/lab/kubeconfig
    TF_RUNBOOK_STATE_DIR: ${MOLECULE_EPHEMERAL_DIRECTORY}/state
prerun: false
scenario:
  test_sequence:
    - destroy
    - create
    - converge
    - idempotence
    - verify
    - destroy
