# kubectl apply -k deploy, after the steps in docs/cluster.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [ray-cluster.yaml, service.yaml, network-policy.yaml]
images:  # point these at your registry
  - {name: ridgeid, newName: ridgeid, newTag: 0.1.0}
  - {name: ridgeid-cuda, newName: ridgeid, newTag: 0.1.0-cuda}
