apiVersion: pintle.dev/v1alpha1
kind: Plugin
metadata: {name: relic}
spec:
  config: {word: old}
  remote: {allow: ["*.example.com"]}
  adoption: {unowned: false, managers: [another-operator]}
  limits:
    cpuMilliseconds: 5000
    memoryMiB: 16
    outputMiB: 1
    reads: 100
    workers: 2
    brakeParents: 5
    brakeWindowSeconds: 60
  rollout: {steps: [25], deadlineSeconds: 60, deletionBudget: 1, failureBudget: 1, attempt: 1}
