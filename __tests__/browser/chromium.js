import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import which from "which";
import { onCleanup } from "../rig/scratch.js";

const { chromium } = createRequire(import.meta.url)("playwright-core");

/** A tab in a Chromium of its own, with all that it asked the network for, and every fault that it reported. */
export async function openTab(options = {}) {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const executablePath = names.map((name) => which.sync(name, { nothrow: true })).find(Boolean);
  if (!executablePath) throw new Error(`These tests need one of ${names.join(", ")} on PATH.`);
  const home = mkdtempSync(join(tmpdir(), "orchestrate-browser-"));
  const browser = await chromium.launch({ executablePath, env: { HOME: home, PATH: process.env.PATH } });
  onCleanup(async () => {
    await browser.close();
    rmSync(home, { recursive: true, force: true, maxRetries: 3 });
  });
  const page = await browser.newPage(options);
  page.setDefaultTimeout(90_000);
  const [requests, faults] = [[], []];
  page.on("request", (request) => requests.push(request.url()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  return { page, requests, faults };
}
