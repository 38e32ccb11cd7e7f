import threading

from foveate.backends.cuda import capture


def entering(section):
    """Enters it on another thread, and gives an event that is set once that thread is inside."""
    inside = threading.Event()

    def enter():
        with section():
            inside.set()

    threading.Thread(target=enter, daemon=True).start()
    return inside


def test_a_capture_waits_for_those_who_share_and_keeps_newcomers_out():
    with capture.shared():
        assert entering(capture.shared).wait(30)
        captures = entering(capture.alone)
        assert not captures.wait(0.2)
        with capture.shared():  # this thread would otherwise wait for itself
            pass
    assert captures.wait(30)
    with capture.alone():
        shares = entering(capture.shared)
        assert not shares.wait(0.2)
    assert shares.wait(30)
