# Written by render.sh from ../helm/templates/deployment.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rocwatch
  labels: {app.kubernetes.io/name: rocwatch}
spec:
  # One evaluates and delivers, all serve. They share a PostgreSQL store.
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: rocwatch}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rocwatch}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: rocwatch}
      containers:
        - name: rocwatch
          image: "rocwatch:0.1.0"
          args: [serve, -c, /etc/rocwatch/rocwatch.yaml]
          ports:
            - {name: http, containerPort: 9762}
          # /healthz answers during a migration, so a long one is not cut short.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          # Not /readyz: restarting does not mend a store that is down or hangs.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 8
          resources:
            limits:
              memory: 5Gi
            requests:
              cpu: 100m
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/rocwatch, readOnly: true}
            - {name: secrets, mountPath: /etc/rocwatch-secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap:
            name: "rocwatch"
        - name: secrets
          secret:
            secretName: "rocwatch"
        - name: tmp
          emptyDir: {}
