# Two gateways, with their settings in the Secret "presenced". See docs/operations.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: presenced
spec:
  replicas: 2
  selector:
    matchLabels: { app: presenced }
  # A new gateway is ready before an old one drains, so that clients have somewhere to resume.
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  template:
    metadata:
      labels: { app: presenced }
    spec:
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      # A Service named "presence" would otherwise add PRESENCE_* variables of its own.
      enableServiceLinks: false
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: presenced }
      containers:
        - name: gateway
          image: presenced:0.1.0
          envFrom:
            - secretRef: { name: presenced }
          env:
            # Time for every node and ingress to stop sending new sockets to a pod that is ending.
            # Keep it at twice Prometheus's scrape interval or more, or a scale-down may fire PresenceGatewayMissing.
            - { name: PRESENCE_DRAIN_DELAY, value: 5s }
          ports:
            - { name: http, containerPort: 8080 }
            - { name: metrics, containerPort: 9464 }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          # No CPU limit: throttling shows as stuttering cursors.
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
---
apiVersion: v1
kind: Service
metadata:
  name: presenced
spec:
  selector: { app: presenced }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: presenced
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: presenced }
