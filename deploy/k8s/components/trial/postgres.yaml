apiVersion: apps/v1
kind: Deployment
metadata:
  name: presstime-postgres
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: &labels {app.kubernetes.io/name: presstime, app.kubernetes.io/component: postgres}
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:17
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data/trial} # a folder that the server's user owns
            - {name: POSTGRES_DB, value: trial}
            - {name: POSTGRES_USER, value: trial}
            - name: POSTGRES_PASSWORD
              valueFrom: {secretKeyRef: {name: presstime, key: postgres-password}}
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=trial]}
            periodSeconds: 5
          ports:
            - {name: postgres, containerPort: 5432}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: sockets, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: sockets, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: presstime-postgres
spec:
  selector: {app.kubernetes.io/name: presstime, app.kubernetes.io/component: postgres}
  ports:
    - {name: postgres, port: 5432, targetPort: postgres}
