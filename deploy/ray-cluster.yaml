# Needs KubeRay 1.6 or later, which makes the Ray token and keeps it in a Secret named like the cluster.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ridgeid
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions: {version: v2, idleTimeoutSeconds: 60}
  headGroupSpec:
    rayStartParams: {num-cpus: "0"}
    template:
      metadata:
        labels: {app.kubernetes.io/part-of: ridgeid}
      spec:
        securityContext: {runAsNonRoot: true}
        containers:
          - name: ray-head
            image: ridgeid
            resources:
              limits: {cpu: "2", memory: 4Gi}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 1
      minReplicas: 1
      maxReplicas: 4
      rayStartParams: {}
      template:
        metadata:
          labels: {app.kubernetes.io/part-of: ridgeid}
        spec:
          securityContext: {runAsNonRoot: true}
          containers:
            - name: ray-worker
              image: ridgeid
              resources:
                limits: {cpu: "8", memory: 32Gi}
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {}
      template:
        metadata:
          labels: {app.kubernetes.io/part-of: ridgeid}
        spec:
          securityContext: {runAsNonRoot: true}
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray-worker
              image: ridgeid-cuda
              resources:
                limits: {cpu: "4", memory: 32Gi, nvidia.com/gpu: "1"}
