apiVersion: apps/v1
kind: Deployment
metadata:
  name: hutch-gateway
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: hutch
      app.kubernetes.io/component: gateway
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: hutch-gateway
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: *labels }
      containers:
        - name: gateway
          image: hutch
          args:
            - hutch
            - gateway
            - --host=0.0.0.0
            - --port=4882
            - --metrics-port=9464
            - --json-logs
          env:
            - name: HUTCH_HOME
              value: /tmp/home
            - name: HUTCH_CLUSTER_SECRET
              valueFrom: { secretKeyRef: { name: hutch-cluster, key: secret } }
          ports:
            - { name: api, containerPort: 4882 }
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: hutch-gateway
spec:
  selector:
    app.kubernetes.io/name: hutch
    app.kubernetes.io/component: gateway
  ports:
    - { name: api, port: 4882, targetPort: api }
