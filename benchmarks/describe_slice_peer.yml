---
# The diagnosis of describe_slice, as it would be written with kubernetes.core.
- name: Describe a slice with kubernetes.core
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    prefix: cloud.google.com/
    slice: "{{ named.resources[0] }}"
    node_labels: "{{ nodes.resources | map(attribute='metadata.labels') }}"
  tasks:
    - name: Read the slice
      kubernetes.core.k8s_info:
        api_version: accelerator.gke.io/v1beta1
        kind: Slice
        name: "{{ slice_name }}"
      register: named

    - name: Read all slices
      kubernetes.core.k8s_info:
        api_version: accelerator.gke.io/v1beta1
        kind: Slice
      register: slices

    - name: Read its nodes
      kubernetes.core.k8s_info:
        kind: Node
        label_selectors:
          - "{{ prefix }}gke-tpu-partition-4x4x4-id in ({{ slice.spec.partitionIds | join(',') }})"
      register: nodes

    - name: Read its workload
      kubernetes.core.k8s_info:
        api_version: kueue.x-k8s.io/v1beta1
        kind: Workload
        namespace: "{{ slice.metadata.annotations['accelerator.gke.io/owner-workload-namespace'] }}"
        name: "{{ slice.metadata.annotations['accelerator.gke.io/owner-workload-name'] }}"
      register: workload

    - name: Read the pods
      kubernetes.core.k8s_info:
        kind: Pod
      register: pods

    - name: Read the events
      kubernetes.core.k8s_info:
        kind: Event
        field_selectors:
          - involvedObject.name={{ workload.resources[0].metadata.name }}
      register: events

    - name: Report
      vars:
        names: "{{ nodes.resources | map(attribute='metadata.name') }}"
        pairs: "{{ node_labels | map('dict2items') | flatten }}"
        ids: "{{ pairs | selectattr('key', 'search', 'partition-.*-id') | map(attribute='value') }}"
        sides: "{{ slice.spec.topology | split('x') | map('int') }}"
        conditions: "{{ nodes.resources | map(attribute='status.conditions') | flatten }}"
        others: "{{ slices.resources | rejectattr('metadata.name', 'eq', slice_name) }}"
      ansible.builtin.debug:
        msg:
          state: "{{ slice.status.conditions | selectattr('type', 'eq', 'Ready') | first }}"
          count_fits: "{{ sides[0] * sides[1] * sides[2] == 64 * slice.spec.partitionIds | length }}"
          nodes_exist: "{{ names | length == 16 * slice.spec.partitionIds | length }}"
          health: "{{ pairs | selectattr('key', 'search', '4x4x4-state') | map(attribute='value') | unique }}"
          blocks: "{{ pairs | selectattr('key', 'search', 'topology-block') | map(attribute='value') | unique }}"
          ready: "{{ conditions | selectattr('type', 'eq', 'Ready') | map(attribute='status') | unique }}"
          conflict: "{{ others | selectattr('spec.partitionIds.0', 'in', ids) | map(attribute='metadata.name') }}"
          pods: "{{ pods.resources | selectattr('spec.nodeName', 'in', names) | length }}"
          events: "{{ events.resources | map(attribute='reason') }}"
