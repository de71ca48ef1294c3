apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hutch-worker
spec:
  replicas: 2
  serviceName: hutch-worker
  # No worker waits for another. Updates still go one at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: hutch
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A worker that stops writes the memory of each running sandbox to its volume.
      terminationGracePeriodSeconds: 600
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Or each start would open every private file to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: *labels }
      initContainers:
        - name: prepare
          image: hutch
          args: [hutch-prepare-volume]
          resources: &resources
            requests: { cpu: "4", memory: 16Gi }
            # A device plugin gives /dev/kvm without privileges. This is the name that KubeVirt's has for it.
            limits: { memory: 16Gi, devices.kubevirt.io/kvm: "1" }
          securityContext: &unprivileged
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts: &mounts
            - { name: state, mountPath: /var/lib/hutch }
            - { name: config, mountPath: /etc/hutch, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      containers:
        - name: worker
          image: hutch
          args:
            - hutch
            - serve
            - --host=0.0.0.0
            - --port=4882
            - --worker=$(POD_NAME)
            - --metrics-port=9464
            - --json-logs
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: HUTCH_CLUSTER_SECRET
              valueFrom: { secretKeyRef: { name: hutch-cluster, key: secret } }
          ports:
            - { name: api, containerPort: 4882 }
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          # Patient, since a restart interrupts every sandbox of the worker.
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 8
          resources: *resources
          securityContext: *unprivileged
          volumeMounts: *mounts
      volumes:
        - { name: config, secret: { secretName: hutch-config } }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 100Gi } }
---
# A StatefulSet must have one. The gateway goes by the pods' own addresses.
apiVersion: v1
kind: Service
metadata:
  name: hutch-worker
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: hutch
    app.kubernetes.io/component: worker
  ports:
    - { name: metrics, port: 9464, targetPort: metrics }
