# Starts the tap and the receiver of traces. The Secret `redfarm` needs the keys tap-token and traces-token.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
replicas:
  - { name: tap, count: 1 }
  - { name: receiver, count: 1 }
patches:
  # The service of your application's model goes here.
  - target: { kind: Deployment, name: tap }
    patch: |
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: "--upstream=https://api.openai.com" }
