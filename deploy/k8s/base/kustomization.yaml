# The api and the configuration, which every overlay shares. The Secret "presstime" is yours to
# create: see docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - api.yaml

# Their names carry a hash of their contents, so a change restarts the pods.
configMapGenerator:
  - name: presstime-settings
    envs: [settings.env]
  - name: presstime-config
    files: [presstime.yaml]
