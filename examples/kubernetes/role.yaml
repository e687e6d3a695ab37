# Everything that docker harness needs in a namespace. It needs nothing outside it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: docker-harness
rules:
  # A sandbox is a pod, and its marks are annotations.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, patch, delete]
  # Commands are started and work is read through exec.
  - apiGroups: [""]
    resources: [pods/exec, pods/attach]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # "limits" and "watch" change a running sandbox's limits.
  - apiGroups: [""]
    resources: [pods/resize]
    verbs: [patch]
  # A sandbox's variables are read back, so that their values can be hidden in its log and in the history.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, get, list]
  # Each checkout records its rules, so that a prune from anywhere follows them.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, list, delete]
  # Only the doctor uses this, and it works without it.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: docker-harness
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: docker-harness
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: docker-harness}
subjects:
  - {kind: ServiceAccount, name: docker-harness}
