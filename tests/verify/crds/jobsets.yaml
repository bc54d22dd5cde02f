# The parts of a JobSet that the tests and the benchmark use.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobsets.jobset.x-k8s.io
  annotations:
    api-approved.kubernetes.io: unapproved, a test fixture
spec:
  group: jobset.x-k8s.io
  scope: Namespaced
  names: {kind: JobSet, plural: jobsets}
  versions:
    - name: v1alpha2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                suspend: {type: boolean}
                failurePolicy:
                  type: object
                  properties:
                    maxRestarts: &count {type: integer, format: int32}
                    rules:
                      type: array
                      items:
                        type: object
                        required: [name, action]
                        properties: {name: &text {type: string}, action: *text}
                replicatedJobs:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, template]
                    properties:
                      name: *text
                      replicas: *count
                      template:
                        type: object
                        properties:
                          spec:
                            type: object
                            properties:
                              parallelism: *count
                              completions: *count
                              backoffLimit: *count
                              template: {type: object, x-kubernetes-preserve-unknown-fields: true}
