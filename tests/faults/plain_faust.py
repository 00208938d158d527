# /// script
# requires-python = "==3.14.*"
# dependencies = ["aiokafka==0.14.*", "faust-streaming==0.15.3"]
# ///
"""An ordinary Faust agent, under Faust's own `exactly_once`, that publishes answers worked out beforehand.

It has its own environment, because Faust's Kafka driver can't be imported under aiokafka 0.15.
"""

import argparse
import asyncio
import pickle
import tempfile
from pathlib import Path

import faust


async def serve(options, folder):
    app = faust.App(
        options.group,
        broker=f"kafka://{options.broker}",
        datadir=folder,
        processing_guarantee="exactly_once",
        key_serializer="raw",
        value_serializer="raw",
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        broker_session_timeout=6,
        broker_heartbeat_interval=1,
        loop=asyncio.get_running_loop(),
    )
    lines, reasons = pickle.loads(options.answers.read_bytes())
    verdicts, dead_letters = app.topic(options.output), app.topic(options.dead_letter, allow_empty=True)

    @app.agent(app.topic(options.input, allow_empty=True))
    async def score(stream):
        async for event in stream.events():
            key, value = event.message.key, event.message.value
            if value in reasons:
                await dead_letters.send(key=key, value=value, headers={"fraudscore-reason": reasons[value]})
            else:
                await verdicts.send(key=key, value=lines[value])

    await app.start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("answers", type=Path)
    for name in "model", "--broker", "--input", "--output", "--dead-letter", "--group", "--metrics-port":
        parser.add_argument(name)
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(serve(parser.parse_args(), temporary))
