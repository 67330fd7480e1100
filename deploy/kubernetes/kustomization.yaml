# It needs KEDA, a PostgreSQL, a Redis, and a Secret named tierwork: see docs/how-to/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tierwork

images:
  - name: tierwork
    newName: registry.example.com/tierwork
    newTag: 0.3.0

resources:
  - queues/planner
  - queues/low
  - queues/medium
  - queues/high
  - queues/review
  - forge.yaml
  - keda-authentication.yaml
  - console.yaml
  - flower.yaml
  - metrics.yaml
  - network-policy.yaml

configMapGenerator:
  - name: settings
    envs: [settings.env]

labels:
  - pairs: {app.kubernetes.io/name: tierwork}
    includeSelectors: true

patches:
  - path: hardening.yaml
    target: {kind: Deployment}
