"""Prints the runs of TensorBoard's Profile tab, once it has started."""

import requests
from urllib3.util import Retry

session = requests.Session()
session.mount(
    "http://", requests.adapters.HTTPAdapter(max_retries=Retry(120, backoff_factor=1, backoff_max=2))
)
print(session.get("http://127.0.0.1:6006/data/plugin/profile/runs", timeout=120).text)
