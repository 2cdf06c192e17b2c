apiVersion: v2
name: cache
description: A single Valkey server
version: 1.0.0
appVersion: "8.1"
