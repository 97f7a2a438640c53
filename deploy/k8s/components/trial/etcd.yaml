apiVersion: apps/v1
kind: Deployment
metadata:
  name: presstime-etcd
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: &labels {app.kubernetes.io/name: presstime, app.kubernetes.io/component: etcd}
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: etcd
          image: rancher/mirrored-coreos-etcd:v3.5.12
          command: [/usr/local/bin/etcd]
          args:
            - --data-dir=/var/lib/etcd/trial
            - --listen-client-urls=http://0.0.0.0:2379
            - --advertise-client-urls=http://presstime-etcd:2379
            - --auto-compaction-retention=1h
          readinessProbe:
            httpGet: {path: /health, port: etcd}
            periodSeconds: 5
          ports:
            - {name: etcd, containerPort: 2379}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/etcd}
      volumes:
        - {name: data, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: presstime-etcd
spec:
  selector: {app.kubernetes.io/name: presstime, app.kubernetes.io/component: etcd}
  ports:
    - {name: etcd, port: 2379, targetPort: etcd}
