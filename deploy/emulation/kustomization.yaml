# For nodes with no KVM. An emulated VM is many times slower, and a weaker boundary.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  - target: { kind: StatefulSet, name: hutch-worker }
    patch: |-
      - { op: remove, path: /spec/template/spec/initContainers/0/resources/limits/devices.kubevirt.io~1kvm }
      - { op: remove, path: /spec/template/spec/containers/0/resources/limits/devices.kubevirt.io~1kvm }
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --allow-weak-isolation }
