"""A web server with a login. Reads FOLDER USER:PASSWORD from standard input, and prints its port."""

import base64
import http.server
import os
import socketserver
import sys

folder, login = sys.stdin.read().split()


class Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        if self.headers["Authorization"] == "Basic " + base64.b64encode(login.encode()).decode():
            return super().send_head()
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="site"')
        self.end_headers()
        return None

    def log_message(self, *_):
        pass


os.chdir(folder)
with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
    print(server.server_address[1], flush=True)
    server.serve_forever()
