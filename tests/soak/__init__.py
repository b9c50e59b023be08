"""Shows that tensord lasts. `./run soak --help` says how."""

import sys
from pathlib import Path

# For `support`, which pytest finds through pytest.ini.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
