---
- name: Create
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start the lab
      ansible.builtin.command: tf-runbook lab up
      changed_when: true
