# Receives the applications' spans. components/agents starts it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: receiver
spec:
  replicas: 0
  # It keeps the open turns in memory, so there must never be two.
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/component: receiver }
  template:
    metadata:
      labels: { app.kubernetes.io/component: receiver }
    spec:
      securityContext: { runAsUser: 65532, runAsGroup: 65532 }
      containers:
        - name: receiver
          image: redfarm
          args: [receiver, --http=0.0.0.0:4318, --grpc=0.0.0.0:4317]
          envFrom:
            - configMapRef: { name: settings }
          env:
            - name: REDFARM_TRACES_TOKEN
              valueFrom: { secretKeyRef: { name: redfarm, key: traces-token } }
            - name: REDIS_PASSWORD
              valueFrom: { secretKeyRef: { name: redfarm, key: redis-password } }
            - name: REDFARM_REDIS
              value: redis://:$(REDIS_PASSWORD)@redis:6379
          ports:
            - { name: otlp-http, containerPort: 4318 }
            - { name: otlp-grpc, containerPort: 4317 }
          readinessProbe: { tcpSocket: { port: otlp-http }, periodSeconds: 5 }
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 1Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: receiver
spec:
  selector: { app.kubernetes.io/component: receiver }
  ports:
    - { name: otlp-http, port: 4318, targetPort: otlp-http }
    - { name: otlp-grpc, port: 4317, targetPort: otlp-grpc }
