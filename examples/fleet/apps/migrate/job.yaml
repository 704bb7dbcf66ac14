apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: migrate
        image: busybox:1.37
        command:
        - echo
        - Migrating db.${{ cluster.values.domain }} to schema ${{ values.schema }}
