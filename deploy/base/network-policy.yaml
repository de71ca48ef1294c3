# What may come in. What goes out is left to the broker, since only your config.yaml knows where your models are.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hutch-worker
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: hutch, app.kubernetes.io/component: worker }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: hutch, app.kubernetes.io/component: gateway }
      ports:
        - { port: api }
        # The URLs of sandboxes.
        - { port: 20000, endPort: 20999 }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hutch-gateway
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: hutch, app.kubernetes.io/component: gateway }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: api }]
---
# Metrics need no key, so they are only for a namespace that you label.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hutch-metrics
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: hutch }
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { hutch-metrics: allowed }
      ports: [{ port: metrics }]
