# Ray's traffic is not encrypted, so only the API's port is open to other pods.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ridgeid
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: ridgeid}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/part-of: ridgeid}
    - ports:
        - {port: 8000}
