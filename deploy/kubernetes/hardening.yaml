# This patch applies to every Deployment. It meets the `restricted` Pod Security Standard.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would set TIERWORK_* and FLOWER_* variables, which are read as settings
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}  # it allows Landlock, which the sandbox needs
      containers:
        - name: tierwork
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/tierwork}
            - {name: temp, mountPath: /tmp}
      volumes:
        - {name: state, emptyDir: {}}
        - {name: temp, emptyDir: {}}
