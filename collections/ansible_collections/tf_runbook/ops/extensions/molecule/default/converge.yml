---
- name: Diagnose a failed slice
  ansible.builtin.import_playbook: tf_runbook.ops.describe_slice
  vars:
    slice_name: train-b

- name: Check the diagnosis
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Take the report
      tf_runbook.ops.report:
      register: result

    - name: The first finding is the cause
      ansible.builtin.assert:
        that: result.report.findings[0].id == 'slice.node-conflict'
