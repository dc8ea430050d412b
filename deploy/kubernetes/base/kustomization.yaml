# Needs a Secret named `redfarm`; docs/farm.md has the command that makes it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: redfarm
labels:
  - pairs: { app.kubernetes.io/name: redfarm }
    includeSelectors: true
resources:
  - namespace.yaml
  - coordinator.yaml
  - worker.yaml
  - tap.yaml
  - receiver.yaml
  - redis.yaml
  - network.yaml
patches:
  - path: locked-down.yaml
    target: { kind: Deployment|StatefulSet }
configMapGenerator:
  # Read by the coordinator and the workers. An overlay merges in the OTEL_* variables.
  - name: settings
    literals:
      - REDFARM_JSON_LOGS=true
images:
  - { name: redfarm, newTag: 0.1.0 }
