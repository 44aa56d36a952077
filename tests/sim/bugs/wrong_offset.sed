# src/io/compress/block.c content
# The matcher's frames name the third of the recent offsets where they mean the second.
s/choose\(offset == second, base \+ 1,/choose(offset == second, base + 2,/
