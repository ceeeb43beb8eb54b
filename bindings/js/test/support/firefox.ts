// Playwright drives only its own build of Firefox. This runs the installed one, whose page asks the test's server
// for expressions to evaluate.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import type { RequestListener, ServerResponse } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { after } from "node:test";
import { findBrowser } from "./browser.js";

const PREFERENCES = {
  "dom.webgpu.enabled": true,
  "gfx.webgpu.ignore-blocklist": true,
  "dom.max_script_run_time": 0,
  // The rest keep a new profile from calling home.
  "network.dns.disabled": true,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "datareporting.policy.dataSubmissionEnabled": false,
  "app.normandy.enabled": false,
};

const PAGE = `<!doctype html><link rel="icon" href="data:,"><script type="module">
  for (let outcome = {}; ; ) {
    const code = await (await fetch("next", { method: "POST", body: JSON.stringify(outcome) })).text();
    outcome = await eval(code).then((value) => ({ value }), (error) => ({ error: error + "\\n" + error.stack }));
  }
</script>`;

interface Outcome {
  value?: unknown;
  error?: string;
}

export class Firefox {
  #arrive!: (request: [Outcome, ServerResponse]) => void;
  #request = this.#expect();

  /** For the server, in the folder whose scripts the expressions import. */
  readonly routes: Record<string, RequestListener> = {
    "/tests/firefox": (_, response) => response.writeHead(200, { "Content-Type": "text/html" }).end(PAGE),
    "/tests/next": (request, response) =>
      void json(request).then((outcome) => {
        this.#arrive([outcome as Outcome, response]);
      }),
  };

  #expect(): Promise<[Outcome, ServerResponse]> {
    return new Promise((resolve) => (this.#arrive = resolve));
  }

  /** The browser closes after the file's tests. */
  launch(url: string): (code: string) => Promise<unknown> {
    const profile = mkdtempSync(join(tmpdir(), "treadle-firefox-"));
    const lines = Object.entries(PREFERENCES).map(
      ([name, value]) => `user_pref("${name}", ${String(value)});\n`,
    );
    writeFileSync(join(profile, "user.js"), lines.join(""));
    const parameters = ["--headless", "--no-remote", "--profile", profile, `${url}tests/firefox`];
    const browser = spawn(findBrowser("FIREFOX", "firefox-esr", "firefox"), parameters, { stdio: "ignore" });
    const exit = once(browser, "exit");
    after(async () => {
      browser.kill();
      await exit;
      rmSync(profile, { recursive: true, force: true, maxRetries: 5 });
    });
    const nextRequest = async () => {
      const request = await Promise.race([this.#request, exit.then(() => undefined)]);
      if (!request) throw new Error("Firefox has exited");
      return request;
    };
    return async (code) => {
      const [, response] = await nextRequest();
      this.#request = this.#expect();
      response.end(code);
      const [{ value, error }] = await nextRequest();
      if (error) throw new Error(error);
      return value;
    };
  }
}
