requests: cpu=500m,memory=1Gi
limits: memory=4Gi
extraArgs: --log-level=debug --offline-after=1m
