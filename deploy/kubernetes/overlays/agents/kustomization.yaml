# The trial, with a tap and a receiver of traces.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../trial
components:
  - ../../components/agents
