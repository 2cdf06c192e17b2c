apiVersion: v2
name: database
version: 1.0.0
description: PostgreSQL with a volume and a password that the chart makes at random
