apiVersion: v2
name: stand-in
version: 1.0.0
description: Lets a cluster store ArgoCD Applications, so that a handover can be tried offline. Nothing syncs them.
