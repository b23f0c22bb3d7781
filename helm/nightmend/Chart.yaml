apiVersion: v2
name: nightmend
description: Scans repositories each night, writes fixes, and verifies each in a sandbox
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
