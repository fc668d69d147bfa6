import { createServer } from "node:http";
import { expect, test } from "@jest/globals";
import { proxyFor, viaProxy } from "../../scripts/util/proxy.ts";
import { startProxy } from "../rig/proxy.js";
import { onCleanup } from "../rig/scratch.js";

test("a request follows the proxy's variables, as people write them", async () => {
  const server = createServer((_request, response) => response.setHeader("connection", "close").end("hello"));
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onCleanup(() => server.close());
  const { url, tunnels } = await startProxy({ login: "me:pw" });
  const isProxied = async (env) => {
    const before = tunnels.length;
    const response = await fetch(`http://127.0.0.1:${server.address().port}`, viaProxy(env));
    expect(await response.text()).toBe("hello");
    return tunnels.length > before;
  };

  expect(await isProxied({ HTTP_PROXY: url })).toBe(true);
  expect(await isProxied({ http_proxy: ` ${url.replace("http://", "")} `, HTTP_PROXY: "" })).toBe(true);
  expect(await isProxied({ HTTP_PROXY: url, NO_PROXY: "example.com, 127.0.0.1" })).toBe(false);
  expect(await isProxied({ HTTPS_PROXY: url })).toBe(false);
  expect(await isProxied({})).toBe(false);
});

test("a malformed proxy is refused by name, without its password", () => {
  expect(() => proxyFor({ https_proxy: "http://me:hunter/2@proxy:3128" })).toThrow(/^https_proxy is not(?![^]*hunter)/);
});
