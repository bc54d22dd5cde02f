---
- name: A stuck slice goes only with its plan's digest
  hosts: localhost
  gather_facts: false
  vars:
    force_old_run: ansible-playbook tf_runbook.ops.force_delete_slice -e slice_name=old-run
  tasks:
    - name: Run without approval
      ansible.builtin.command: "{{ force_old_run }}"
      register: refused
      changed_when: false
      failed_when: refused.rc == 0 or 'Nothing was changed' not in refused.stdout

    - name: Run with the digest
      ansible.builtin.command: "{{ force_old_run }}"
      environment:
        TF_RUNBOOK_APPROVE: "{{ refused.stdout | regex_findall('digest ([0-9a-f]+)') | first }}"
      changed_when: true

    - name: Look for the slice
      tf_runbook.ops.slice_state:
        name: old-run
      register: state

    - name: It is gone
      ansible.builtin.assert:
        that: state.findings[0].id == 'slice.not-found'
