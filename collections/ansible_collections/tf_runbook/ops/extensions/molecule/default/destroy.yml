---
- name: Destroy
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Stop the lab
      ansible.builtin.command: tf-runbook lab down
      register: down
      changed_when: "'Stopped' in down.stderr"
