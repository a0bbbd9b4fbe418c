apiVersion: v2
name: rocwatch
description: Watches ROC-AUC, PR-AUC and prevalence in every slice, and pages only for real drift.
version: 0.1.0
appVersion: 0.1.0
