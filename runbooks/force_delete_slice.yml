---
- name: Release a TPU slice whose deletion hangs
  hosts: "{{ 'clusters' if 'clusters' in groups else 'localhost' }}"
  connection: local
  gather_facts: false
  vars:
    tf_runbook:
      title: Release a TPU slice whose deletion hangs
      risk: high
      description: >-
        Removes the slice controller's finalizer, and no other, from a Slice that was deleted at
        least min_stuck ago. This skips the teardown, and can orphan VM, network and accelerator
        resources.
      inputs:
        type: object
        required: [slice_name]
        properties:
          slice_name:
            description: The name of one Slice, in lower-case letters, digits and dashes.
            type: string
            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
          min_stuck:
            description: How long the deletion must have hung.
            type: string
            format: length-of-time
            default: 10m
  tasks:
    - name: Check the inputs
      tf_runbook.ops.inputs:
      register: inputs

    - name: Read the slice's state
      tf_runbook.ops.slice_state:
        name: "{{ inputs.slice_name }}"
        absent_ok: true

    - name: Stage the finalizer's removal, if the deletion has hung
      tf_runbook.ops.stage_slice_finalizer_removal:
        name: "{{ inputs.slice_name }}"
        min_stuck: "{{ inputs.min_stuck }}"

    - name: Approve and apply the plan
      tf_runbook.ops.apply:
      throttle: 1

    - name: Confirm that the slice is gone
      tf_runbook.ops.confirm_slice_gone:
        name: "{{ inputs.slice_name }}"

    - name: Report
      tf_runbook.ops.report:
