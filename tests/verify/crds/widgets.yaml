# One of each thing that a structural schema can say.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.tests.example
spec:
  group: tests.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status:
              type: object
              required: [phase]
              properties: {phase: {type: string}}
            spec:
              type: object
              required: [size, mode]
              properties:
                size: {type: integer, minimum: 1, maximum: 9, exclusiveMaximum: true}
                mode: {type: string, default: fast, enum: [fast, slow]}
                code: {type: string, pattern: "^[a-z]+$", maxLength: 4}
                when: {type: string, format: date-time}
                small: {type: integer, format: int32}
                port:
                  x-kubernetes-int-or-string: true
                  anyOf: [{type: integer}, {type: string}]
                tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                gaps: {type: array, items: {type: string, nullable: true}}
                counts: {type: object, additionalProperties: {type: integer}}
                closed: {type: object}
                open:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties: {inner: {type: object, properties: {a: {type: string}}}}
                either:
                  type: object
                  properties: {a: {type: string}, b: {type: string}}
                  oneOf: [{required: [a]}, {required: [b]}]
                ports:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [port, protocol]
                  items:
                    type: object
                    required: [port]
                    properties: {port: {type: integer}, protocol: {type: string, default: TCP}}
                object:
                  type: object
                  x-kubernetes-embedded-resource: true
                  properties: {data: {type: string}}
