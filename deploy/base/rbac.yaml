# Only the gateway speaks to Kubernetes. It finds workers among the pods, and keeps its records in ConfigMaps.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hutch-gateway
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hutch-gateway
rules:
  - { apiGroups: [""], resources: [pods], verbs: [list] }
  - { apiGroups: [""], resources: [configmaps], verbs: [get, list, create, update, delete] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hutch-gateway
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: hutch-gateway }
subjects:
  - { kind: ServiceAccount, name: hutch-gateway }
