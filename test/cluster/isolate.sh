#!/bin/bash
# Process 1 of the node's namespaces: keeps the node from changing the machine, then runs its arguments.
# It starts in the work folder. When it ends, the kernel ends every process and mount of the node.
set -eu
[ $$ = 1 ] || { echo 'This is only for new namespaces.' >&2; exit 1; }

mount --bind "$PWD" "$PWD"
cd "$PWD"
for folder in /run /var/lib /var/log; do
  mkdir -p ".$folder"
  mount --bind ".$folder" "$folder"
done
mount -o remount,bind,ro /

# Of the kernel's settings, only the network's belong to a namespace.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
# The kubelet sets these unless it finds them so.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

# Mounted afresh, they show only the node's own network devices and cgroups.
hierarchies=$(cut -d: -f2 /proc/self/cgroup | xargs)
mount -t sysfs -o ro sys /sys
if [ -z "$hierarchies" ]; then
  mount -t cgroup2 cgroup /sys/fs/cgroup
  mkdir /sys/fs/cgroup/init
  echo 1 >/sys/fs/cgroup/init/cgroup.procs
  sed 's/[^ ]\+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
else
  mount -t tmpfs cgroups /sys/fs/cgroup
  for options in $hierarchies; do
    mkdir "/sys/fs/cgroup/${options#name=}"
    mount -t cgroup -o "${options/name=/none,name=}" cgroup "/sys/fs/cgroup/${options#name=}"
  done
fi
mount --make-rshared /

# Not exec: a waiting shell reaps the orphans that containerd leaves.
"$@"
exit
