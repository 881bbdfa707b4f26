"""Stands in for an idle notebook: 256 MiB are live, and 1 GiB that it has freed is cached."""

import signal

import snugalloc

model = snugalloc.Buffer(256 * 2**20)
batch = snugalloc.Buffer(2**30)
del batch
print("Idle.", flush=True)
signal.pause()
