# Prunes a project's sandboxes every 15 minutes, as the ServiceAccount in role.yaml.
# Set the project's name, and an image that you have built from the Dockerfile beside this file.
#
# It follows the rules that the project's checkouts have recorded on the cluster. Its own disk goes when it ends, so it
# keeps each sandbox that has unsaved work, and its log is the only history of what it removed.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: docker-harness-prune
spec:
  schedule: "*/15 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 840
      template:
        spec:
          serviceAccountName: docker-harness
          restartPolicy: Never
          securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: prune
              image: registry.example.com/docker-harness
              command: [/usr/bin/docker-harness, prune, --force]
              workingDir: /tmp
              env:
                - {name: HARNESS_PROJECT, value: shop}
                # With no context before the slash and no namespace after it, the pod's own are used.
                - {name: HARNESS_CLUSTER, value: /}
                - {name: HOME, value: /tmp}
              resources:
                requests: {cpu: 50m, memory: 256Mi}
                limits: {cpu: "1", memory: 256Mi}
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
