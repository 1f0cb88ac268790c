router:
  image: openshift/origin-haproxy-router:v3.11
  # certificate: files/router.crt
  # key: files/router.key
  # ca: files/ca.crt

storage:
  registry: { kind: nfs, size: 10Gi }
  metrics: { kind: dynamic, size: 5Gi }
