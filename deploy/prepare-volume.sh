#!/bin/sh
# Runs before each start of a worker, so that it is ready only once a sandbox would start at once.
set -eu

mkdir -p "$HUTCH_HOME" "$HUTCH_CACHE"
# Without the set-group-id bit of the volume's root, which would end up on folders in the guests' disks.
chmod 00700 "$HUTCH_HOME" "$HUTCH_CACHE"
ln -sfn /etc/hutch/config.yaml "$HUTCH_HOME/config.yaml"

# Building these takes user namespaces, which a pod does not have.
for archive in /opt/hutch/images/*.tar.gz; do
  image=$(basename "$archive" .tar.gz)
  [ -d "$HUTCH_CACHE/$image" ] && continue
  echo "Unpacking $image"
  # Earlier versions go. A sandbox that stands on one has its own link to it in the home.
  rm -rf "$HUTCH_CACHE/unpacking" "$HUTCH_CACHE/${image%-*}"-????????????????
  mkdir "$HUTCH_CACHE/unpacking"
  tar -xzf "$archive" -C "$HUTCH_CACHE/unpacking"
  sync "$HUTCH_CACHE"/unpacking/*
  mv "$HUTCH_CACHE/unpacking" "$HUTCH_CACHE/$image"
done

# In a home of its own, since a daemon in the worker's would run the ghosts' schedules.
HUTCH_HOME=$(mktemp -d)
ln -s /etc/hutch/config.yaml "$HUTCH_HOME/config.yaml"
trap 'hutch stop; rm -rf "$HUTCH_HOME"' EXIT
# KVM is tried afresh, or one failure on a busy node would be remembered for as long as the volume lasts.
hutch doctor --fix --probe
