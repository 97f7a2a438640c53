# For the Prometheus Operator, which ignores the pods' prometheus.io annotations. The cluster needs
# the operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - podmonitor.yaml
