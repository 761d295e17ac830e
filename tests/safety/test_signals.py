import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from labctl.errors import DeviceError, Interrupted
from labctl.safety.signals import interruptible, shielded


def test_handlers_are_put_back():
    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(Interrupted, match="SIGTERM"), interruptible():
        signal.raise_signal(signal.SIGTERM)
    assert signal.getsignal(signal.SIGTERM) is before


def test_a_signal_waits_for_the_outermost_shield():
    done = []
    with pytest.raises(Interrupted), shielded():
        with shielded():
            signal.raise_signal(signal.SIGINT)
        done.append("clean-up")
    assert done


@pytest.mark.parametrize(("transient", "raised"), [(False, DeviceError), (True, Interrupted)])
def test_a_waiting_signal_hides_no_final_error_and_is_not_lost_to_a_retry(transient, raised):
    with pytest.raises(raised), shielded():
        signal.raise_signal(signal.SIGINT)
        raise DeviceError("shutter", "failed", transient=transient)


def test_other_threads_are_left_alone():
    def handler_inside():
        with interruptible(), shielded():
            return signal.getsignal(signal.SIGTERM)

    with ThreadPoolExecutor() as pool:
        assert pool.submit(handler_inside).result() is signal.getsignal(signal.SIGTERM)
