# Running work counts too. By the length of its Redis list, a queue whose agents are all busy would look idle.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker-QUEUE
spec:
  scaleTargetRef:
    name: worker-QUEUE
  minReplicaCount: 0
  maxReplicaCount: 1
  pollingInterval: 10
  cooldownPeriod: 600  # a new pod starts with empty caches
  triggers:
    - type: postgresql
      authenticationRef: {name: database}
      metadata:
        targetQueryValue: "SLOTS"
        query: >-
          SELECT count(*) FROM subtask JOIN job ON job.id = subtask.job_id
          WHERE subtask.queue = 'QUEUE' AND subtask.state IN ('queued', 'running', 'reviewing') AND job.runner = 'fleet'
          AND (subtask.lease IS NOT NULL OR subtask.not_before IS NULL)
