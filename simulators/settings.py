"""The `simulation` section of a bench file."""

from hashlib import sha256
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from labctl.bench.backend import Request
from labctl.files.model import Model
from labctl.registry import suggest

from .faults import KINDS, Fault, FaultPlan
from .twin.draw import draw_flaws
from .twin.flaws import Flaws

if TYPE_CHECKING:
    from .twin.twin import Twin


class Simulation(Model):
    mode: Literal["ensemble", "exact"] = "ensemble"
    """`exact` always adds up an exposure map by map."""
    samples: Annotated[int, Field(ge=64, le=4096)] = 768
    """The most samples across a plane that holds no DMD."""
    flaws: Flaws = Flaws()
    """Single flaws. They override those that `--flaws` draws."""
    faults: Annotated[tuple[Fault, ...], Field(max_length=1000)] = ()
    """Device faults to inject. A resumed run takes them as mended."""

    def twin(self, request: Request, origin: float = 0.0) -> "Twin":
        from .twin.twin import Twin

        return Twin(
            request.bench,
            self.flaws,
            mode=self.mode,
            samples=self.samples,
            seed=request.seed,
            origin=origin,
        )

    def fault_plan(self, request: Request) -> FaultPlan:
        return FaultPlan(self.faults if request.faults else ())

    def describe(self) -> dict[str, Any]:
        flaws = self.flaws.model_dump_json()
        flawless = flaws == Flaws().model_dump_json()
        name = "none" if flawless else sha256(flaws.encode()).hexdigest()[:12]
        return {"mode": self.mode, "samples": self.samples, "flaws": name}


def read_simulation(request: Request) -> Simulation:
    document, bench = request.document, request.bench
    settings = document.validate(Simulation, document.data.get("simulation"), ("simulation",))
    for kind in ("slm", "dmd", "camera"):
        for role in getattr(settings.flaws, f"{kind}s"):
            if role not in bench.roles(kind):
                cause = f"{role!r} is no {kind}. {suggest(role, bench.roles(kind))}"
                raise document.error(("simulation", "flaws", f"{kind}s", role), cause)
    for n, fault in enumerate(settings.faults):
        at = ("simulation", "faults", n)
        if fault.device not in bench.devices:
            raise document.error(
                at, f"no role {fault.device!r}. {suggest(fault.device, bench.devices)}"
            )
        if fault.fault not in (possible := KINDS[bench.driver(fault.device).kind]):
            raise document.error(at, f"{fault.device!r} can only fail with: {', '.join(possible)}")
    if request.flaws is None:
        return settings
    drawn = draw_flaws(bench, request.flaws).model_dump(mode="json")
    stated = settings.flaws.model_dump(mode="json", exclude_unset=True)
    return settings.model_copy(update={"flaws": Flaws.model_validate(_merged(drawn, stated))})


def _merged(drawn: Any, stated: Any) -> Any:
    if not isinstance(stated, dict):
        return stated
    return drawn | {key: _merged(drawn[key], value) for key, value in stated.items()}
