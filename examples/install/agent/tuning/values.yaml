requests: cpu=500m,memory=128Mi
limits: memory=1Gi
extraArgs: --log-level=debug
