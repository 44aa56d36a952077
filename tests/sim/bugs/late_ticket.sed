# src/io/write/writer.c progress
# A thread of the writer takes its ticket after it has let go of the lock, and can miss a wake-up.
s/doorbell_wait\(bell, ticket,/doorbell_wait(bell, doorbell_ticket(bell),/
