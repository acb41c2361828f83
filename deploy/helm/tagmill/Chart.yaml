apiVersion: v2
name: tagmill
description: Gives words to large image collections, with workers that scale on their queues
type: application
version: 0.1.0
appVersion: 0.1.0
# Pod failure policies are on by default from this version.
kubeVersion: ">=1.26.0-0"
annotations:
  licenses: MIT OR Apache-2.0
