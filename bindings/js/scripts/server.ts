// A server of static files for this machine alone. It sets no header that a plain host would not.
import { createReadStream, statSync } from "node:fs";
import { type RequestListener, type Server, createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join, normalize } from "node:path";

const TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".css": "text/css",
  ".js": "text/javascript",
  ".json": "application/json",
  ".wasm": "application/wasm",
};

/** `folders` maps the start of a path, such as "/" or "/model/", to a folder; the first that fits wins. */
export function staticFiles(folders: Record<string, string>): RequestListener {
  return (request, response) => {
    try {
      const path = normalize(decodeURIComponent(new URL(request.url ?? "/", "http://localhost").pathname));
      const [start = "", folder = ""] =
        Object.entries(folders).find(([start]) => path.startsWith(start)) ?? [];
      const file = join(folder, path.slice(start.length), path.endsWith("/") ? "index.html" : "");
      const found = statSync(file);
      if (!folder || !found.isFile()) throw new Error("not a file");
      response.writeHead(200, {
        "Content-Type": TYPES[extname(file)] ?? "application/octet-stream",
        "Content-Length": found.size,
      });
      const stream = createReadStream(file).on("error", () => response.destroy());
      response.on("close", () => stream.destroy());
      stream.pipe(response);
    } catch {
      response.writeHead(404).end("Not found");
    }
  };
}

export function listen(listener: RequestListener, port = 0): Promise<{ server: Server; url: string }> {
  const server = createServer(listener);
  return new Promise((resolve, reject) => {
    server.on("error", reject).listen(port, "127.0.0.1", () => {
      resolve({ server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/` });
    });
  });
}
