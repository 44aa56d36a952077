"""python_work.py ROUNDS: parses, compiles, searches, sorts and packs one of Python's own modules."""

import ast
import difflib
import hashlib
import json
import re
import sys
import zlib
from pathlib import Path

source = Path(difflib.__file__).read_text()
for _ in range(int(sys.argv[1])):
    text = ast.dump(ast.parse(source))
    words = sorted(re.findall(r"\w+", text), key=lambda word: (len(word), word))
    json.loads(json.dumps(words))
    hashlib.sha256(zlib.compress(text.encode())).digest()
    compile(source, "module", "exec")
