"""Print each turn using only pyzmq. Subscribe to b"" for every event."""

import json
import subprocess

import zmq

status = json.loads(subprocess.check_output(["moodprint", "status", "--json"]))

socket = zmq.Context().socket(zmq.SUB)
socket.connect(status["zmq"])
socket.subscribe(b"turn")

while True:
    event_type, body = socket.recv_multipart()
    turn = json.loads(body)
    print(turn["speaker"], turn["emotion"]["label"], repr(turn["text"]), flush=True)
