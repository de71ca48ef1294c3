# What ships, made to fit one small node that has no registry.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hutch
resources: [../../../deploy/emulation]
images:
  # With any tag but "latest", an image that the node has is not pulled.
  - { name: hutch, newName: localhost/hutch, newTag: test }
replicas:
  - { name: hutch-gateway, count: 1 }
secretGenerator:
  - name: hutch-config
    behavior: replace
    files: [config.yaml]
    options: { disableNameSuffixHash: true }
patches:
  - target: { kind: StatefulSet, name: hutch-worker }
    patch: |-
      - op: replace
        path: /spec/template/spec/initContainers/0/resources
        value: { requests: { cpu: 100m, memory: 256Mi }, limits: { memory: 3Gi } }
      - op: replace
        path: /spec/template/spec/containers/0/resources
        value: { requests: { cpu: 100m, memory: 256Mi }, limits: { memory: 3Gi } }
