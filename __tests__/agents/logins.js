// A dummy stored login that has expired, and a server on loopback that renews it once.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { onCleanup, writeFiles } from "../rig/scratch.js";

export const RENEWED = "dummy-refresh-token-2";
const FIRST = "dummy-refresh-token-1";

const jwt = (claims) =>
  [{ alg: "none" }, claims, "dummy"].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");

const codexToken = (secondsLeft) =>
  jwt({
    exp: Math.floor(Date.now() / 1000) + secondsLeft,
    email: "test@example.com",
    "https://api.openai.com/auth": { chatgpt_plan_type: "plus", chatgpt_account_id: "dummy-account" },
  });

/** As with a real service, a refresh token works once. */
function renewer(renewals, answer) {
  const renew = async (request, response) => {
    const body = await text(request);
    if (!request.url.endsWith("/oauth/token")) return response.writeHead(404).end();
    renewals.push(body.includes(FIRST) ? FIRST : RENEWED);
    response.writeHead(renewals.length === 1 ? 200 : 400, { "content-type": "application/json" });
    response.end(
      JSON.stringify(renewals.length === 1 ? { ...answer, refresh_token: RENEWED } : { error: "invalid_grant" }),
    );
  };
  return (request, response) => void renew(request, response).catch(() => response.destroy());
}

export async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onCleanup(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Each takes the agent's key away, and gives the login's file and the refresh tokens that the server has been shown. */
export const LOGINS = {
  async claude(box) {
    const renewals = [];
    // Its token address cannot be set, so it is given a proxy that answers every host itself.
    const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(box.root, name));
    const subject = ["-subj", "/CN=test", "-addext", "subjectAltName=DNS:platform.claude.com,DNS:api.anthropic.com"];
    const request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1", "-keyout", key, "-out", cert];
    execFileSync("openssl", [...request, ...subject], { stdio: "pipe" });
    const scopes = ["user:inference", "user:profile"];
    const answer = { access_token: "dummy-access-token-2", expires_in: 36_000, scope: scopes.join(" ") };
    const tls = createTlsServer({ key: readFileSync(key), cert: readFileSync(cert) }, renewer(renewals, answer));
    const proxy = createServer().on("connect", (_request, socket) => {
      socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
      tls.emit("connection", socket);
    });
    Object.assign(box.env, { HTTPS_PROXY: await listening(proxy), NO_PROXY: "127.0.0.1", NODE_EXTRA_CA_CERTS: cert });
    delete box.env.ANTHROPIC_API_KEY;
    const login = { accessToken: "dummy-access-token-1", refreshToken: FIRST, expiresAt: 1, scopes };
    writeFiles(box.home, { ".claude/.credentials.json": { claudeAiOauth: login }, ".claude/settings.json": {} });
    return { file: join(box.home, ".claude/.credentials.json"), renewals };
  },

  async codex(box) {
    const renewals = [];
    const url = await listening(
      createServer(renewer(renewals, { id_token: codexToken(36_000), access_token: codexToken(36_000) })),
    );
    box.env.CODEX_REFRESH_TOKEN_URL_OVERRIDE = `${url}/oauth/token`;
    // Its name looks like a secret's, so it would be withheld.
    box.write({ "orchestrate.json": { passEnv: ["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] } });
    // Whatever else a signed-in Codex asks for stays on this machine too.
    Object.assign(box.env, { HTTPS_PROXY: url, NO_PROXY: "127.0.0.1" });
    delete box.env.MOCK_KEY;
    const config = readFileSync(join(box.home, ".codex/config.toml"), "utf8");
    const tokens = {
      id_token: codexToken(-60),
      access_token: codexToken(-60),
      refresh_token: FIRST,
      account_id: "dummy-account",
    };
    writeFiles(box.home, {
      ".codex/config.toml": `chatgpt_base_url = "${url}"\n${config.replace('env_key = "MOCK_KEY"', "requires_openai_auth = true")}`,
      ".codex/auth.json": { auth_mode: "chatgpt", tokens, last_refresh: "2020-01-01T00:00:00Z" },
    });
    return { file: join(box.home, ".codex/auth.json"), renewals };
  },
};
