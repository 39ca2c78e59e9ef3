"""What the page's scripts draw a report from, and that report as one HTML file."""

from base64 import b64encode
from typing import Any

import numpy as np
from pydantic_core import to_json

from ridgeid.network import Network
from ridgeid_service.views import AnyResult
from ridgeid_service.web import OWN_ASSETS, PLOTLY

MOST_WEIGHTS_A_SIDE = 200
SHOWN_DIGITS = 3

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data: blob:">
<title>ridgeid</title>
<style>{style}</style>
</head>
<body class="saved">
<main><noscript>This report needs JavaScript.</noscript></main>
<script type="application/json" id="report">{report}</script>
<script type="importmap">{modules}</script>
<script>{plotly}</script>
<script type="module">
import {{ showSaved }} from "report.js";
showSaved(JSON.parse(document.getElementById("report").textContent));
</script>
</body>
</html>
"""


def report_of(title: str, result: AnyResult, network: Network | None) -> dict[str, Any]:
    return {"kind": result.kind, "title": title, "result": result, "network": _outline(network) if network else None}


def as_json(report: dict[str, Any]) -> str:
    """With no "<", so that no text can end the script element that holds it."""
    return to_json(report, inf_nan_mode="null").decode().replace("<", r"\u003c")


def as_html(report: dict[str, Any]) -> str:
    """It needs no network, and its policy lets it reach none."""
    scripts = {name: path.read_bytes() for name, path in OWN_ASSETS.items() if path.suffix == ".js"}
    modules = {
        name: "data:text/javascript;base64," + b64encode(script.replace(b' from "./', b' from "')).decode()
        for name, script in scripts.items()
    }
    style, plotly = (path.read_text("utf-8") for path in (OWN_ASSETS["style.css"], PLOTLY))
    return _PAGE.format(style=style, report=as_json(report), modules=as_json({"imports": modules}), plotly=plotly)


def _outline(network: Network) -> dict[str, Any]:
    sizes = {"inputs": network.inputs, "neurons": network.neurons, "outputs": network.outputs}
    parts = (network.weights, network.biases, network.amplitudes, network.offset)
    corner = network.weights[:MOST_WEIGHTS_A_SIDE, :MOST_WEIGHTS_A_SIDE]
    weights = [[float(f"{weight:.{SHOWN_DIGITS}g}") for weight in row] for row in corner]
    return sizes | {"parameters": sum(map(np.size, parts)), "weights": weights}
