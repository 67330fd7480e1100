# Reach it with: kubectl --namespace tierwork port-forward deployment/console 8420
apiVersion: apps/v1
kind: Deployment
metadata:
  name: console
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: console}
  template:
    metadata:
      labels: {app.kubernetes.io/component: console}
    spec:
      containers:
        - name: tierwork
          image: tierwork
          args: [serve, --address, 0.0.0.0, --port, "8420"]
          envFrom:
            - configMapRef: {name: settings}
          env:
            - name: TIERWORK_DATABASE_URL
              valueFrom: {secretKeyRef: {name: tierwork, key: TIERWORK_DATABASE_URL}}
            - name: TIERWORK_BROKER_URL
              valueFrom: {secretKeyRef: {name: tierwork, key: TIERWORK_BROKER_URL}}
            - name: TIERWORK_SERVE__TOKENS
              valueFrom: {secretKeyRef: {name: tierwork, key: TIERWORK_SERVE__TOKENS, optional: true}}
          readinessProbe:
            tcpSocket: {port: 8420}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: console
spec:
  selector: {app.kubernetes.io/component: console}
  ports:
    - {name: http, port: 8420}
