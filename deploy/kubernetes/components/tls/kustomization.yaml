# TLS to the coordinator and to Redis. Needs the Secrets `coordinator-tls` and `redis-tls`, each with tls.crt,
# tls.key and ca.crt as cert-manager writes them, valid for the names `coordinator` and `redis`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  # Trusts Redis's authority as well as the public ones.
  - name: settings
    behavior: merge
    literals:
      - SSL_CERT_FILE=/etc/redfarm/redis/ca.crt
      - SSL_CERT_DIR=/etc/ssl/certs
patches:
  - path: redis-client.yaml
    target: { kind: Deployment|StatefulSet, name: coordinator|worker }
  - path: agents.yaml
    target: { kind: Deployment, name: tap|receiver }
  - path: coordinator.yaml
    target: { kind: StatefulSet, name: coordinator }
  - path: worker.yaml
    target: { kind: Deployment, name: worker }
  - path: redis.yaml
    target: { kind: Deployment, name: redis }
