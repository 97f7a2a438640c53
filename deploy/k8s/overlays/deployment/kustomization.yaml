# Three standing pollers, which elect a leader through etcd.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../../base
  - poller.yaml

configMapGenerator:
  - name: presstime-settings
    behavior: merge
    literals:
      - PRESSTIME_ETCD_ENDPOINTS=presstime-etcd:2379
