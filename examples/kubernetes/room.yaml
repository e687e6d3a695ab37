# Optional. With this, the doctor says how many sandboxes the nodes have room for. Nothing else uses it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: docker-harness-room
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  # This shows every pod's settings, in every namespace. Without it, the room that other namespaces use counts as free.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
