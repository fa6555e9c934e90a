"""Usage: copy_requests.py FROM TO. Downloads one URL and uploads the body to the other."""

import os
import sys

import requests

with requests.Session() as session:
    session.headers["authorization"] = f"Bearer {os.environ['KEY']}"
    download = session.get(sys.argv[1])
    upload = session.put(sys.argv[2], download.content)
print(download.status_code, upload.status_code)
