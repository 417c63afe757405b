"""Enough of S3 or of Google's Cloud Storage for pyarrow's real clients, on loopback.

It prints its port, and then a line for each permission that a request needs by the provider's documentation. It is a
process of its own because a client holds the GIL during some requests.
"""

import io
import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

FILES = {}
UPLOADED = "<CompleteMultipartUploadResult><UploadId>1</UploadId><ETag>1</ETag></CompleteMultipartUploadResult>"


def need(permission):
    print(f"{permission}\n", end="", flush=True)


def joined_chunks(stream):
    content = b""
    while size := int(stream.readline().split(b";")[0], 16):
        content += stream.read(size + 2)[:size]
    stream.readline()
    return content


class Bucket(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def serve(self):
        address = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Transfer-Encoding"] == "chunked":
            body = joined_chunks(self.rfile)
        if self.headers["Content-Encoding"] == "aws-chunked":
            body = joined_chunks(io.BytesIO(body))
        self.respond(unquote(address.path), dict(parse_qsl(address.query, keep_blank_values=True)), body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def send_file(self, name):
        first, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").split("-")
        self.answer(200, FILES[name][int(first) : int(last) + 1 if last else None])

    def answer(self, status, content=b"", **headers):
        content = json.dumps(content) if isinstance(content, dict) else content
        content = content.encode() if isinstance(content, str) else content
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    def log_message(self, *_):
        pass


class S3(Bucket):
    def respond(self, path, query, body):
        name = path.removeprefix("/my-bucket").removeprefix("/")
        match self.command, bool(name):
            case "GET" | "HEAD", False:
                need("s3:ListBucket arn:aws:s3:::my-bucket")
                self.answer(200, self.listing(query.get("prefix", ""), query.get("delimiter")))
            case "GET" | "HEAD", True:
                need(f"s3:GetObject arn:aws:s3:::my-bucket/{name}")
                self.send_file(name) if name in FILES else self.answer(404)
            case "PUT" | "POST", True:  # An upload has one part here.
                need(f"s3:PutObject arn:aws:s3:::my-bucket/{name}")
                FILES.update({name: body} if self.command == "PUT" else {})
                self.answer(200, UPLOADED, ETag="1")
            case "DELETE", True if "uploadId" not in query:
                self.delete([name])
            case "POST", False if "delete" in query:
                self.delete(re.findall("<Key>(.*?)</Key>", body.decode()))
            case _:
                need(f"unknown {self.command}{self.path}")
                self.answer(403)

    def delete(self, names):
        for name in names:
            need(f"s3:DeleteObject arn:aws:s3:::my-bucket/{name}")
            FILES.pop(name, None)
        self.answer(200, "<DeleteResult/>")

    def listing(self, prefix, delimiter):
        entries = set()
        for name in [name for name in list(FILES) if name.startswith(prefix)]:
            folder, slash, _ = name.removeprefix(prefix).partition("/")
            if slash and delimiter:
                entries.add(f"<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>")
            else:
                entries.add(f"<Contents><Key>{name}</Key></Contents>")
        return f"<ListBucketResult><KeyCount>{len(entries)}</KeyCount>{''.join(sorted(entries))}</ListBucketResult>"


class CloudStorage(Bucket):
    def respond(self, path, query, body):
        name = query.get("name") or path.partition("/o/")[2]
        if path.startswith("/upload/"):
            self.upload(name or json.loads(body)["name"], body)
        elif name:
            self.read_or_delete(name, query)
        elif path.endswith("/o"):
            need("storage.objects.list")
            names = [name for name in sorted(FILES) if name.startswith(query.get("prefix", ""))]
            self.answer(200, {"items": [self.described(name) for name in names]})
        else:
            need(f"storage.buckets.{self.command.lower()}")
            self.answer(200, {"name": "my-bucket"})

    def upload(self, name, body):
        need("storage.objects.create")
        if self.command == "POST":
            return self.answer(200, Location=f"http://{self.headers['Host']}/upload/o/{name}")
        if name in FILES:
            need("storage.objects.delete")
        FILES[name] = body
        self.answer(200, self.described(name))

    def read_or_delete(self, name, query):
        need(f"storage.objects.{self.command.lower()}")
        if name not in FILES:
            self.answer(404, {})
        elif self.command == "DELETE":
            del FILES[name]
            self.answer(204)
        elif query.get("alt") == "media":
            self.send_file(name)
        else:
            self.answer(200, self.described(name))

    def described(self, name):
        return {"bucket": "my-bucket", "name": name, "generation": "1", "size": str(len(FILES.get(name, b"")))}


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", 0), {"s3": S3, "gs": CloudStorage}[sys.argv[1]]) as server:
        print(server.server_address[1], flush=True)
        server.serve_forever()
