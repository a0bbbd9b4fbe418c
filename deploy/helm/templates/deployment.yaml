apiVersion: apps/v1
kind: Deployment
metadata:
  name: rocwatch
  labels: {app.kubernetes.io/name: rocwatch}
spec:
  # One evaluates and delivers, all serve. They share a PostgreSQL store.
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: rocwatch}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rocwatch}
      {{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
      {{- if not .Values.existingConfigMap }}
        {{- /* A changed config rolls the pods. */}}
        {{- $_ := set $annotations "checksum/config" (include "rocwatch.config" . | sha256sum) }}
        {{- with .Values.teams }}
          {{- $_ := set $annotations "checksum/teams" (toJson . | sha256sum) }}
        {{- end }}
      {{- end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with $value }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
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
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          args: [serve, -c, /etc/rocwatch/rocwatch.yaml]
          {{- with .Values.env }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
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
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/rocwatch, readOnly: true}
            - {name: secrets, mountPath: /etc/rocwatch-secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ .Values.existingConfigMap | default "rocwatch" | quote }}
            {{- with .Values.teams }}
            items:
              - {key: rocwatch.yaml, path: rocwatch.yaml}
              {{- range $name, $_ := . }}
              - {key: teams.{{ $name }}.yaml, path: teams/{{ $name }}.yaml}
              {{- end }}
            {{- end }}
        - name: secrets
          secret:
            secretName: {{ .Values.existingSecret | quote }}
        - name: tmp
          emptyDir: {}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
