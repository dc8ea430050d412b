# Nothing passes but what is listed here. Other namespaces opt in by a label:
#   redfarm/client=true      may call the coordinator and its web view
#   redfarm/monitoring=true  may read metrics, and receives traces
#   redfarm/target=true      may be scanned, or serves a model; may call the tap and the receiver
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: only-dns
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: kube-system }
      ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redis
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: redis }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - { key: app.kubernetes.io/component, operator: In, values: [coordinator, worker, tap, receiver] }
      ports: [{ port: 6379 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: services
spec:
  podSelector:
    matchExpressions: [{ key: app.kubernetes.io/component, operator: In, values: [coordinator, worker] }]
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { redfarm/monitoring: "true" }
      ports: [{ port: 9464 }]
  egress:
    - to:
        - podSelector:
            matchLabels: { app.kubernetes.io/component: redis }
      ports: [{ port: 6379 }]
    - to:
        - namespaceSelector:
            matchLabels: { redfarm/monitoring: "true" }
      ports: [{ port: 4317 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: coordinator
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: coordinator }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/component: worker }
      ports: [{ port: 7411 }]
    - from:
        - namespaceSelector:
            matchLabels: { redfarm/client: "true" }
      ports: [{ port: 7411 }, { port: 7412 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: worker
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: worker }
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: { app.kubernetes.io/component: coordinator }
      ports: [{ port: 7411 }]
    - to:
        - namespaceSelector:
            matchLabels: { redfarm/target: "true" }
    # Public HTTPS only, so that an allowed name which resolves to a private or link-local address goes nowhere.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{ port: 443 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: agents
spec:
  podSelector:
    matchExpressions: [{ key: app.kubernetes.io/component, operator: In, values: [tap, receiver] }]
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { redfarm/target: "true" }
      ports: [{ port: 7413 }, { port: 4317 }, { port: 4318 }]
  egress:
    - to:
        - podSelector:
            matchLabels: { app.kubernetes.io/component: redis }
      ports: [{ port: 6379 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tap
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: tap }
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: { redfarm/target: "true" }
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{ port: 443 }]
