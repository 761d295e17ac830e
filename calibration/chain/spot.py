"""The spot that blank panels make, with which every routine of a chain first tests the bench."""

from collections.abc import Sequence

import numpy as np

from labctl.arrays import Array
from labctl.routines import Taker, causes
from labctl.routines.beacon import centroid, find_beacon
from labctl.routines.chain import Chain
from labctl.routines.knife_edge import KnifeEdge, view_of


def light_up(taker: Taker, chain: Chain, roles: Sequence[str]) -> Array:
    """Expose for the spot, see that these panels can dim it, and return its raw column and row."""
    taker.show()
    roi = find_beacon(taker, 0)
    view = view_of(chain, np.array([roi.left + roi.width / 2, roi.top + roi.height / 2]))
    blank = taker.expose(view, fill=0.35, first=taker.rig.camera.exposure or 0)
    spot = centroid(taker, blank)
    for role in roles:
        KnifeEdge(taker, chain, role).require_dimming(blank)
    return spot


def require_as_centred(taker: Taker, chain: Chain, roles: Sequence[str]) -> None:
    camera = taker.rig.camera.role
    moved = light_up(taker, chain, roles) - taker.alignment.axis(camera)
    if (metres := np.linalg.norm(moved) * chain.camera.pitch) > chain.widest_spot:
        raise causes.off_sensor(
            camera, f"the spot has moved by {1e3 * metres:.2f} mm since `centring`"
        )
