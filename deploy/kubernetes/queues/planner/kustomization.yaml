# One pod always runs, so that a new job does not wait for one to start.
components: [../../worker]
configMapGenerator:
  - name: planner
    literals: [queue=planner, slots=4, min=1, max=2]
    options: {annotations: {config.kubernetes.io/local-config: "true"}}
