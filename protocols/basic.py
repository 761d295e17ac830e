"""Steps that set something or wait."""

from dataclasses import replace

from labctl.engine.session import Session
from labctl.engine.step import Outlook, Plan, Result, Step
from labctl.errors import InputError
from labctl.files.model import Model
from labctl.safety.limits import check_power
from labctl.units import Delay, Power

from .timing import power_seconds

_SLEEP_AT_ONCE = 1.0


class SetPower(Model):
    """Sets the power that enters the light path whenever a later step opens the beam."""

    power: Power
    """Held by the meter, where the bench has one."""


def _plan_power(args: SetPower, outlook: Outlook) -> Plan:
    check_power(outlook.bench, args.power)
    return Plan(seconds=power_seconds(outlook.bench), after=replace(outlook, power=args.power))


def _set_power(args: SetPower, session: Session) -> Result:
    session.set_power(args.power)
    setting = session.rig.beam.setting
    return {"power": args.power, "measured": setting and setting.measured}


class Wait(Model):
    """Waits with the beam blocked."""

    time: Delay
    """How long."""


def _wait(args: Wait, session: Session) -> None:
    clock = session.rig.clock
    end = clock.now() + args.time
    # Short naps keep a long wait open to pause and stop. A virtual clock has no need of them.
    nap = _SLEEP_AT_ONCE if session.rig.backend.guarded else args.time
    while (left := end - clock.now()) > 1e-9:
        clock.sleep(min(left, nap))
        session.checkpoint()


class Ask(Model):
    """Asks the operator for something, with the beam blocked. A simulation answers by itself."""

    prompt: str | None = None
    """What to ask. The answer is the step's result."""
    setup: str | None = None
    """A set-up of the bench file to change to, or `main` to change back."""


def _plan_ask(args: Ask, outlook: Outlook) -> Plan:
    outlook.bench.path(args.setup or outlook.setup)
    if not (args.prompt or args.setup):
        raise InputError("`ask` needs a `prompt` or a `setup`")
    note = "The operator must be there to answer a prompt"
    return Plan(notes=(note,), after=replace(outlook, setup=args.setup) if args.setup else None)


def _ask(args: Ask, session: Session) -> Result:
    if args.setup:
        session.rig.arrange(args.setup)
    return {"answer": session.rig.ask(args.prompt) if args.prompt else ""}


set_power = Step(SetPower, _plan_power, _set_power)
wait = Step(Wait, lambda args, _: Plan(seconds=args.time), _wait)
ask = Step(Ask, _plan_ask, _ask)
