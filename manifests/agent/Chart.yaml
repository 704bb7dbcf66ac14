apiVersion: v2
name: pennant-agent
description: Applies what a Pennant hub has signed for this cluster
# `make dist` stamps both versions, and the repository of the images.
version: 0.0.0-dev
appVersion: dev
