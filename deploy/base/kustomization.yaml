# Workers with KVM, and a gateway before them. The Secret hutch-cluster is yours to create: see docs/cluster.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hutch
labels:
  - pairs: { app.kubernetes.io/name: hutch }
resources:
  - namespace.yaml
  - worker.yaml
  - gateway.yaml
  - rbac.yaml
  - network-policy.yaml
  - disruption-budgets.yaml
secretGenerator:
  # Not a ConfigMap, since the gateway may write those.
  - name: hutch-config
    files: [config.yaml]
    # Workers see an edit without a restart.
    options: { disableNameSuffixHash: true }
