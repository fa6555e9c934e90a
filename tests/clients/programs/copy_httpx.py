"""Usage: copy_httpx.py [--http2] FROM TO. Downloads one URL and uploads the body to the other."""

import os
import sys

import httpx

*options, source, target = sys.argv[1:]
headers = {"authorization": f"Bearer {os.environ['KEY']}"}
with httpx.Client(http2="--http2" in options, headers=headers, timeout=None) as client:
    download = client.get(source)
    upload = client.put(target, content=download.content)
print(download.status_code, upload.status_code, upload.http_version)
