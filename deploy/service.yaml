apiVersion: apps/v1
kind: Deployment
metadata:
  name: ridgeid-api
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: ridgeid-api}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ridgeid-api, app.kubernetes.io/part-of: ridgeid}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would set RIDGEID_* variables
      securityContext: {runAsNonRoot: true}
      containers:
        - name: service
          image: ridgeid
          command: [ridgeid, serve, --host=0.0.0.0, --port=8000, "--ray-address=ridgeid-head-svc:6379"]
          envFrom:
            - secretRef: {name: ridgeid-api}  # RIDGEID_TOKEN and RIDGEID_DATABASE_URL
          env:
            - name: RAY_AUTH_TOKEN
              valueFrom:
                secretKeyRef: {name: ridgeid, key: auth_token}
            - {name: RIDGEID_AUTOSCALE, value: gpu}
            - {name: RIDGEID_MEMORY, value: 24GiB}  # the coordinators run in this pod
            - {name: RIDGEID_ALLOWED_HOSTS, value: ""}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            limits: {cpu: "4", memory: 32Gi}
          volumeMounts:
            - {name: object-store, mountPath: /dev/shm}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 36
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 6
      volumes:
        - {name: object-store, emptyDir: {medium: Memory}}
---
apiVersion: v1
kind: Service
metadata:
  name: ridgeid-api
spec:
  selector: {app.kubernetes.io/name: ridgeid-api}
  ports:
    - {name: http, port: 80, targetPort: http}
