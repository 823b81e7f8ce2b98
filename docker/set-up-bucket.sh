#!/bin/sh
# Creates the bucket on the SeaweedFS whose master is at SEAWEEDFS_MASTER, unless it exists.
set -eu

weed_shell() {
  echo "$1" | weed shell -master="$SEAWEEDFS_MASTER"
}

has_bucket() {
  weed_shell s3.bucket.list | grep -qw durable-claude
}

has_bucket || weed_shell 's3.bucket.create -name durable-claude'
# By default SeaweedFS answers a write before it is on the disk.
weed_shell 'fs.configure -locationPrefix=/buckets/durable-claude/ -fsync -apply' | grep -q '"fsync": *true'
# The shell's exit status does not say whether a command failed.
has_bucket
