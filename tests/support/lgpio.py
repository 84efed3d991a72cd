"""A stand-in for lgpio on a Pi 5 whose header is chip 4. Lines keep their level when their process dies."""

import sys
from types import SimpleNamespace

from gpiozero.pins.local import LocalPiFactory

PI_5 = 0xD04170
CHIPS = {0: "gpio-brcmstb@107d508500", 4: "pinctrl-rp1"}
IS_OUTPUT = 1 << 1


class LgpioError(Exception):
    pass


class FakeLgpio:
    error = LgpioError
    SET_PULL_UP, SET_PULL_DOWN, SET_PULL_NONE = 32, 64, 128
    RISING_EDGE, FALLING_EDGE, BOTH_EDGES = 1, 2, 3

    def __init__(self, monkeypatch):
        self.driven = {}  # GPIO -> every level it has been driven to, without repeats; None where it was let float
        self.grounded = set()
        self._owners, self._modes, self._callbacks, self._handles = {}, {}, {}, []
        monkeypatch.setitem(sys.modules, "lgpio", self)
        monkeypatch.delitem(sys.modules, "gpiozero.pins.lgpio", raising=False)
        monkeypatch.setattr(LocalPiFactory, "_get_revision", lambda _: PI_5)

    def kill_process(self):
        self._owners.clear()

    def ground(self, gpio, grounded):
        (self.grounded.add if grounded else self.grounded.discard)(gpio)
        if gpio in self._callbacks:
            self._callbacks[gpio](4, gpio, int(not grounded), 0)

    def gpiochip_open(self, chip):
        if chip not in CHIPS:
            raise LgpioError("can not open gpiochip")
        self._handles.append(chip)
        return len(self._handles) - 1

    def gpiochip_close(self, handle):
        self._owners = {gpio: owner for gpio, owner in self._owners.items() if owner != handle}

    def gpio_get_chip_info(self, handle):
        return [0, 54, f"gpiochip{self._handles[handle]}", CHIPS[self._handles[handle]]]

    def gpio_claim_output(self, handle, gpio, level=0, flags=0):
        self._claim(handle, gpio, flags | IS_OUTPUT)
        self.gpio_write(handle, gpio, level)

    def gpio_claim_input(self, handle, gpio, flags=0):
        self._claim(handle, gpio, flags)
        if gpio in self.driven:
            self._drive(gpio, None)

    def gpio_claim_alert(self, handle, gpio, edges, flags=0):
        self._claim(handle, gpio, flags)

    def gpio_free(self, handle, gpio):
        del self._owners[gpio]

    def gpio_get_mode(self, handle, gpio):
        return self._modes[gpio]

    def gpio_write(self, handle, gpio, level):
        self._drive(gpio, int(level))

    def gpio_read(self, handle, gpio):
        if self._modes[gpio] & IS_OUTPUT:
            return self.driven[gpio][-1]
        return int(bool(self._modes[gpio] & self.SET_PULL_UP) and gpio not in self.grounded)

    def gpio_set_debounce_micros(self, handle, gpio, micros):
        pass

    def callback(self, handle, gpio, edges, function):
        self._callbacks[gpio] = function
        return SimpleNamespace(cancel=lambda: self._callbacks.pop(gpio))

    def _claim(self, handle, gpio, mode):
        assert self._handles[handle] == 4, "not the header"
        if self._owners.setdefault(gpio, handle) != handle:
            raise LgpioError("GPIO busy")
        self._modes[gpio] = mode

    def _drive(self, gpio, level):
        levels = self.driven.setdefault(gpio, [])
        if levels[-1:] != [level]:
            levels.append(level)
