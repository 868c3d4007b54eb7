"""What every test, benchmark and screenshot starts from, with or without pytest."""

import os

# None of them may ask the publishers' servers for tiles.
os.environ["EMBERWING_TILES"] = os.environ["EMBERWING_TERRAIN"] = "none"
os.environ["EMBERWING_SOUND"] = "off"
# As both programs do. On a busy machine, OpenBLAS's threads wait for each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
