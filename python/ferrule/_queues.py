"""Choosing a queue from a function's arguments."""

from ferrule._core import Device, Queue


def _explicit_queue(place: Queue | Device | str) -> Queue | None:
    """The queue that `place` insists on. A string, or a plain Device, names only a device."""
    if isinstance(place, Queue):
        return place
    device = Device(place)
    return None if device.queue is Device(str(device)).queue else device.queue


def normalize_queue_device(
    queue: Queue | Device | str | None = None, device: Queue | Device | str | None = None
) -> Queue:
    """The one queue that `queue` and `device` name together; with neither, the CPU's default.

    Raises TypeError if they name different devices, or two different queues.
    """
    if queue is None or device is None:
        given = device if queue is None else queue
        return Device("cpu" if given is None else given).queue
    if Device(queue) != Device(device):
        raise TypeError(f"queue is on {Device(queue)}, but device is {Device(device)}")
    first, second = _explicit_queue(queue), _explicit_queue(device)
    if first is not None and second is not None and first is not second:
        raise TypeError(f"queue and device name different queues: {first!r} and {second!r}")
    return first or second or Device(queue).queue
