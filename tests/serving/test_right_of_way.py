import asyncio

from foveate.serving.right_of_way import RightOfWay


async def goes_at_once(road):
    decode = asyncio.create_task(road.give_way())
    await asyncio.sleep(0)
    at_once = decode.done()
    await decode
    return at_once


def test_a_decode_pauses_only_while_a_jpeg_is_in_flight_and_is_never_shut_out():
    async def scenario():
        road, answered = RightOfWay(), asyncio.Event()
        assert await goes_at_once(road)
        jpeg = asyncio.create_task(road.go_first(answered.wait()))
        assert not await goes_at_once(road)
        jpeg.cancel()
        assert await goes_at_once(road)

    asyncio.run(scenario())
