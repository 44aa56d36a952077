# src/io/write/batch_queue.c progress
# A worker or the writer takes its ticket after it has looked for a batch, and can miss a wake-up.
s/doorbell_wait\((&queue->[a-z]*_bell), ticket,/doorbell_wait(\1, doorbell_ticket(\1),/g
