# src/core/merge/batcher.c progress
# The merger waits for a free batch, and nobody tells it of one.
s/batch_queue_watch\(queue, true\)/batch_queue_watch(queue, false)/
