"""Serial ports, and their bridges to TCP (`socket://host:port`)."""

import errno
import select
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import serial

from wattsplit_edge.reading import Reading

Feed = Callable[[bytes], Iterable[Reading | str]]
# Seven bits with parity take as long as eight without, so those meters are read as 8N1, and the top bit is cleared.
SEVEN_BITS = bytes(byte & 0x7F for byte in range(256))
_CHUNK_BYTES = 4096
_GATHER_S = 0.05


def open_port(port: str, baud: int, timeout_s: float, parity: str = "N") -> serial.Serial:
    url = port.replace("tcp://", "socket://", 1)
    if "://" not in url and ":" in url and not url.startswith("/"):
        url = "socket://" + url
    try:
        return serial.serial_for_url(url, baudrate=baud, parity=parity, timeout=timeout_s, write_timeout=2)
    except serial.SerialException as error:
        if error.errno == errno.EACCES:
            raise OSError(f"no permission on {port}: run `sudo usermod -aG dialout $USER` and log in again") from None
        if error.errno == errno.ENOENT:
            raise OSError(f"there is no {port}: is the cable in? /dev/serial/by-id lists USB ports") from None
        raise


def pushed(port: str, bauds: Sequence[int], patience_s: float, feed: Feed) -> Iterator[Reading | str]:
    """What a meter sends by itself. While nothing makes sense, the port is reopened at each speed in turn."""
    while True:
        for baud in bauds:
            with open_port(port, baud, timeout_s=0) as line:
                deadline_s, heard = time.monotonic() + patience_s, False
                while (left_s := deadline_s - time.monotonic()) > 0 and select.select([line], [], [], left_s)[0]:
                    data, heard = line.read(_CHUNK_BYTES), True
                    for reading in feed(data):
                        if not isinstance(reading, str):
                            deadline_s, heard = time.monotonic() + patience_s, False
                        yield reading
                    if len(data) < 256:  # do not wake for every few bytes
                        time.sleep(_GATHER_S)
            yield f"nothing from {port} makes sense at {baud} baud" if heard else f"{port} is silent: check the cable"
