apiVersion: v2
name: rca-agent
description: Root-cause analysis for Prometheus alerts
type: application
version: 0.1.0
appVersion: "0.1.0"
