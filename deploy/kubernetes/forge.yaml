# It watches the repositories in the Secret's TIERWORK_REPOSITORIES. No other pod gets their credentials.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker-forge
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: worker, queue: forge}
  template:
    metadata:
      labels: {app.kubernetes.io/component: worker, queue: forge}
    spec:
      containers:
        - name: tierwork
          image: tierwork
          args: [worker, --queue, forge, --concurrency, "8", --json]
          envFrom:
            - configMapRef: {name: settings}
          env:
            - name: TIERWORK_DATABASE_URL
              valueFrom: {secretKeyRef: {name: tierwork, key: TIERWORK_DATABASE_URL}}
            - name: TIERWORK_BROKER_URL
              valueFrom: {secretKeyRef: {name: tierwork, key: TIERWORK_BROKER_URL}}
            - name: TIERWORK_REPOSITORIES
              valueFrom: {secretKeyRef: {name: tierwork, key: TIERWORK_REPOSITORIES, optional: true}}
          livenessProbe:
            exec: {command: [tierwork, health]}
            initialDelaySeconds: 60
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 4
          resources:
            requests: {cpu: 250m, memory: 512Mi, ephemeral-storage: 5Gi}
            limits: {memory: 2Gi}
