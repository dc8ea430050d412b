# Kinds of target that are declared as data. Each has a connector of the same name in worker/src/client/kinds/.
# docs/architecture.md describes the keys.

- name: echo
  memory: history
  price: { input: 0, output: 0 }
