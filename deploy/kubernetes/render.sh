#!/bin/sh
# Writes the manifests from the Helm chart, into this folder or the one given.
set -eu
here=$(dirname "$0")
for file in deployment.yaml disruption-budget.yaml service.yaml service-monitor.yaml; do
  # kustomization.yaml makes the ConfigMap.
  manifest=$(helm template "$here/../helm" --show-only "templates/$file" \
    --set existingConfigMap=rocwatch,serviceMonitor.enabled=true)
  printf '%s\n' "# Written by render.sh from ../helm/templates/$file." "$manifest" |
    sed '/^---$/d; /^# Source:/d' >"${1:-$here}/$file"
done
