# One replica is enough, because it reads the whole fleet's numbers from the database.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: metrics
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: metrics}
  template:
    metadata:
      labels: {app.kubernetes.io/component: metrics}
    spec:
      containers:
        - name: tierwork
          image: tierwork
          args: [metrics, --address, 0.0.0.0, --port, "9464"]
          envFrom:
            - configMapRef: {name: settings}  # an alert compares the day's cost with the daily budget
          env:
            - name: TIERWORK_DATABASE_URL
              valueFrom: {secretKeyRef: {name: tierwork, key: TIERWORK_DATABASE_URL}}
          readinessProbe:
            tcpSocket: {port: 9464}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: metrics
spec:
  selector: {app.kubernetes.io/component: metrics}
  ports:
    - {name: metrics, port: 9464}
