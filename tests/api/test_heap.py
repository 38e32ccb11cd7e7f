from concurrent.futures import ThreadPoolExecutor

from PIL import Image

from tests.support.pictures import encoded
from tests.support.server import wait_for


def test_memory_goes_back_after_a_burst_of_cpu_decodes(start):
    server = start()
    (front_end,) = server.children("api")
    pictures = [encoded(Image.new("RGB", (side, side)), "PNG") for side in range(600, 1500, 20)]

    def private_mib():
        memory = front_end.memory_info()
        return (memory.rss - memory.shared) / 2**20

    server.classify(pictures[0])
    before = private_mib()
    replies = ThreadPoolExecutor(16).map(server.classify_apart, pictures * 3)
    assert {reply.status_code for reply in replies} == {200}
    wait_for(lambda: private_mib() < before + 10, 10)
