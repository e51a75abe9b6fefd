"""A class opens one link within ten seconds, then each student moves a slider every five seconds.

The server is started here, on loopback, and each student is a client of its WebSocket.
Run: python -m benchmarks.classroom [--students 100] [--seconds 600]
"""

import argparse
import asyncio
import random
import time

import numpy as np
import psutil
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import connect

from tests.driving import serve

PAGE, LINK, PAUSE = "gamma", "data=airquality", 5


class Student:
    def __init__(self, socket):
        self.socket, self.link, self.slider, self.fragment = socket, LINK, None, ""

    async def ask(self, ends=None):
        """Seconds until the whole answer is in. Raises if it holds an error, or no table."""
        request = BackMsg()
        request.rerun_script.page_name, request.rerun_script.query_string = PAGE, self.link
        if ends:
            request.rerun_script.fragment_id = self.fragment
            request.rerun_script.widget_states.widgets.add(id=self.slider.id).double_array_value.data.extend(ends)
        start, has_table = time.perf_counter(), False
        await self.socket.send(request.SerializeToString())
        while (message := ForwardMsg.FromString(await self.socket.recv())).WhichOneof("type") != "script_finished":
            element = message.delta.new_element
            assert not element.HasField("exception") and not element.HasField("alert"), element
            has_table |= '<table class="coefficients"' in element.html.body
            if element.slider.label == "Range of Temp":
                self.slider, self.fragment = element.slider, message.delta.fragment_id
            if message.HasField("page_info_changed"):
                self.link = message.page_info_changed.query_string
        assert has_table
        return time.perf_counter() - start


async def attend(address, seed, seconds, delay):
    rng = random.Random(seed)
    await asyncio.sleep(delay)
    async with connect(
        f"{address.replace('http', 'ws')}/_stcore/stream", subprotocols=["streamlit"], proxy=None
    ) as socket:
        student = Student(socket)
        times = [await student.ask()]
        for _ in range(seconds // PAUSE):
            await asyncio.sleep(max(PAUSE - times[-1], 0))
            low, high = student.slider.min, student.slider.max
            times.append(await student.ask([low + rng.randint(1, 16), high - rng.randint(0, 12)]))
    return times


async def lecture(address, students, seconds):
    await attend(address, 0, 0, 0)  # the lecturer has opened the page already
    server, sizes = psutil.Process().children()[0], []
    everyone = asyncio.gather(
        *(attend(address, i, seconds, 10 * i / students) for i in range(students)), return_exceptions=True
    )
    while not everyone.done():
        sizes.append(server.memory_info().rss / 1e6)
        await asyncio.sleep(1)
    answered = [times for times in everyone.result() if isinstance(times, list)]
    print(f"{students - len(answered)} of {students} students met an error")
    for name, times in (("opening", [t[0] for t in answered]), ("slider", [x for t in answered for x in t[1:]])):
        within = np.mean(np.array(times) <= 1)
        print(f"{name}: {within:.0%} within 1 s; median {np.median(times):.2f} s, 95% {np.quantile(times, 0.95):.2f} s")
    print(
        f"memory: {sizes[len(sizes) // 2]:.0f} MB half way, {sizes[-1]:.0f} MB at the end, {max(sizes):.0f} MB at most"
    )


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--students", type=int, default=100)
    options.add_argument("--seconds", type=int, default=600)
    given = options.parse_args()
    with serve() as address:
        asyncio.run(lecture(address, given.students, given.seconds))
