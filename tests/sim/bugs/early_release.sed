# src/core/merge/batcher.c live
# The lanes get their memory back while a batch still refers to it.
s/if \(batcher->released == batcher->submitted && !holds_references\(batcher\)\)/if (batcher->released == batcher->submitted)/
