# Stands between one application and its model. components/agents starts it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tap
spec:
  replicas: 0
  # It keeps the open turns in memory, so there must never be two.
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/component: tap }
  template:
    metadata:
      labels: { app.kubernetes.io/component: tap }
    spec:
      securityContext: { runAsUser: 65532, runAsGroup: 65532 }
      containers:
        - name: tap
          image: redfarm
          args: [tap, --listen=0.0.0.0:7413]
          envFrom:
            - configMapRef: { name: settings }
          env:
            - name: REDFARM_TAP_TOKEN
              valueFrom: { secretKeyRef: { name: redfarm, key: tap-token } }
            - name: REDIS_PASSWORD
              valueFrom: { secretKeyRef: { name: redfarm, key: redis-password } }
            - name: REDFARM_REDIS
              value: redis://:$(REDIS_PASSWORD)@redis:6379
          ports:
            - { name: http, containerPort: 7413 }
          readinessProbe: { tcpSocket: { port: http }, periodSeconds: 5 }
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 512Mi }
---
apiVersion: v1
kind: Service
metadata:
  name: tap
spec:
  selector: { app.kubernetes.io/component: tap }
  ports:
    - { name: http, port: 7413, targetPort: http }
