apiVersion: v2
name: pintle
description: A host for Kubernetes operators that are pure Wasm components
type: application
version: 0.1.0
appVersion: 0.1.0
