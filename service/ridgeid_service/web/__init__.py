"""The web page, and its reports as single files. The assets are served as they stand, with no build step."""

from importlib.resources import files
from pathlib import Path

FOLDER = Path(__file__).parent / "assets"
OWN_ASSETS = {path.name: path for path in FOLDER.iterdir()}
PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js"))
