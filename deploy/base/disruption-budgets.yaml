apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hutch-worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: hutch, app.kubernetes.io/component: worker }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hutch-gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: hutch, app.kubernetes.io/component: gateway }
