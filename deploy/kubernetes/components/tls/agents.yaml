# As redis-client.yaml, for pods that have fewer variables and no volume.
- { op: test, path: /spec/template/spec/containers/0/env/2/name, value: REDFARM_REDIS }
- { op: replace, path: /spec/template/spec/containers/0/env/2/value, value: "rediss://:$(REDIS_PASSWORD)@redis:6379" }
- op: add
  path: /spec/template/spec/containers/0/volumeMounts
  value: [{ name: redis-ca, mountPath: /etc/redfarm/redis, readOnly: true }]
- op: add
  path: /spec/template/spec/volumes
  value: [{ name: redis-ca, secret: { secretName: redis-tls, items: [{ key: ca.crt, path: ca.crt }] } }]
