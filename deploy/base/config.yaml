# Each worker's config.yaml.
vm:
  # bubblewrap cannot make namespaces in a restricted pod. QEMU keeps its seccomp filter, and has the pod around it.
  confine: false
capacity:
  # The default goes by the node's memory. This fits the pod's limit, with room for the daemon, the pool and QEMU.
  memoryMiB: 12288
saved:
  # Half of the volume. Past this, the oldest saved memory is dropped, and a worker that stops saves all of its own.
  maxMiB: 51200
