---
- name: Say what state a TPU slice is in, and why
  hosts: "{{ 'clusters' if 'clusters' in groups else 'localhost' }}"
  connection: local
  gather_facts: false
  vars:
    tf_runbook:
      title: Say what state a TPU slice is in, and why
      risk: low
      description: >-
        Joins a Slice to its nodes, pods, events and owner, and runs the whole failure checklist.
      inputs:
        type: object
        required: [slice_name]
        properties:
          slice_name:
            description: The name of one Slice, in lower-case letters, digits and dashes.
            type: string
            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
  tasks:
    - name: Check the inputs
      tf_runbook.ops.inputs:
      register: inputs

    - name: Read the slice's state
      tf_runbook.ops.slice_state:
        name: "{{ inputs.slice_name }}"

    - name: Check that its partitions fit the topology, exist and are healthy
      tf_runbook.ops.slice_checklist:
        name: "{{ inputs.slice_name }}"
        checks: [count, exist, healthy]

    - name: Check that its nodes are free, in one reservation block and Ready
      tf_runbook.ops.slice_checklist:
        name: "{{ inputs.slice_name }}"
        checks: [conflict, reservation, ready]

    - name: Find its owner, pods and events
      tf_runbook.ops.slice_relations:
        name: "{{ inputs.slice_name }}"

    - name: Report
      tf_runbook.ops.report:
