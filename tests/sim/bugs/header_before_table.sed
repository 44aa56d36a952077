# src/io/write/container.c live
# The header points at a checkpoint before that is written.
s/(int rc = )(write_at\(container, [^;]*at->offset\);)(\s*if \(rc == 0\)\s*rc = )(commit\([^;]*;)/\1\4\3\2/
