# src/core/merger/horizon.c delay
# The merger sleeps through the last answer to its requests.
s/return horizon->awaited;/return horizon->awaited + 1;/
