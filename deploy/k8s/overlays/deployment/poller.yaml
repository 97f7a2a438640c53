apiVersion: apps/v1
kind: Deployment
metadata:
  name: presstime-poller
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: &labels {app.kubernetes.io/name: presstime, app.kubernetes.io/component: poller}
  template:
    metadata:
      labels: *labels
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway # so that a cluster of one node runs it too
          labelSelector: {matchLabels: *labels}
          matchLabelKeys: [pod-template-hash]
      automountServiceAccountToken: false
      enableServiceLinks: false # they would look like PRESSTIME_ settings
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: migrate
          image: presstime:dev
          command: [poller, migrate]
          envFrom:
            - configMapRef: {name: presstime-settings}
          env:
            - name: PRESSTIME_DATABASE_URL
              valueFrom: {secretKeyRef: {name: presstime, key: migrate-database-url}}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: poller
          image: presstime:dev
          command: [poller, run]
          args: ["--listen=:8080"]
          envFrom:
            - configMapRef: {name: presstime-settings}
            - secretRef: {name: presstime-poller, optional: true}
          env:
            - name: PRESSTIME_DATABASE_URL
              valueFrom: {secretKeyRef: {name: presstime, key: poller-database-url}}
            - {name: PRESSTIME_CONFIG, value: /etc/presstime/presstime.yaml} # also for commands run by kubectl exec
            - {name: GOMEMLIMIT, value: 400MiB} # four fifths of the limit below
          volumeMounts:
            - {name: config, mountPath: /etc/presstime, readOnly: true}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 3
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext: *confined
      volumes:
        - name: config
          configMap: {name: presstime-config}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: presstime-poller
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # an outage of the database does not hold up a drain
  selector:
    matchLabels: {app.kubernetes.io/name: presstime, app.kubernetes.io/component: poller}
