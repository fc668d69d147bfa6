import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { Capture } from "../../scripts/process/capture.ts";
import { TurnLog } from "../../scripts/store/turn-log.ts";
import { createMask, maskOf } from "../../scripts/util/secrets.ts";
import { Vault } from "../../scripts/util/vault.ts";
import { base64, madeUp, madeUpKey, webhook, withPassword } from "../rig/made-up-secrets.js";

const SECRET = `${madeUp("a", 8)}/+ é"?${madeUp("b", 8)}`;
const mask = maskOf([SECRET]);
const PASSWORD = madeUp("password");

test.each([
  ["URL-encoded", encodeURIComponent(SECRET)],
  ["URL-encoded in lower case", encodeURIComponent(SECRET).replace(/%../g, (code) => code.toLowerCase())],
  ["as a form sends it", new URLSearchParams({ a: SECRET }).toString().slice(2)],
  ["in a JSON string", JSON.stringify(SECRET).slice(1, -1)],
  [
    "split by colour codes",
    `${SECRET.slice(0, 4)}\x1b[01;31m\x1b[K${SECRET.slice(4, 9)}\x1b(B\x1b[m${SECRET.slice(9)}`,
  ],
  ["split by colour codes in JSON", JSON.stringify(`${SECRET.slice(0, 4)}\x1b[1m${SECRET.slice(4)}`).slice(1, -1)],
])("a secret is masked when it is %s, and the text around it stays", (_how, form) => {
  expect(mask(`\x1b[1m50%25\x1b[0m ${form} %41`)).toBe("\x1b[1m50%25\x1b[0m [redacted] %41");
});

test("a secret cannot be decoded from base64, wherever it starts and wherever the lines wrap", () => {
  const property = fc.property(fc.nat(80), fc.nat(5), fc.constantFrom("base64", "base64url"), (before, after, kind) => {
    const encoded = Buffer.from("x".repeat(before) + SECRET + "y".repeat(after)).toString(kind);
    const rest = mask(encoded.replace(/.{76}/g, "$&\n")).replace("[redacted]", "").replaceAll("\n", "");
    // Only the characters that the secret shares with its neighbours are left.
    expect(rest.length).toBeLessThanOrEqual(Math.ceil(((before + after) * 4) / 3) + 4);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("two secrets that overlap are both masked whole", () => {
  expect(maskOf(["one-1-two-2", "two-2-three-3"])("a one-1-two-2-three-3 b")).toBe("a [redacted] b");
});

test.each([
  ["MYSQL_PWD", PASSWORD],
  ["ALERT_WEBHOOK_URL", `https://chat.example/hooks/${PASSWORD}`],
  ["NOTIFY", webhook(PASSWORD)],
  ["DATABASE_URL", withPassword("postgres", PASSWORD, "db/app")],
  ["REDIS_URL", `redis://:${PASSWORD}@cache`],
  ["ConnectionStrings__Main", `Server=db;User Id=sa;Password=${PASSWORD};`],
  ["STORAGE", `AccountName=a;AccountKey=${PASSWORD}`],
  ["JDBC", `jdbc:mysql://db/app?user=a&password=${PASSWORD}&ssl=true`],
  ["DOCKER_AUTH_CONFIG", JSON.stringify({ auths: { "registry.example": { auth: base64(`me:${PASSWORD}`) } } })],
])("the secret in %s is masked, also when it stands alone", (name, value) => {
  const masked = createMask({ [name]: value })(`${value} and ${PASSWORD}`);
  expect(masked).toMatch(/\[redacted\].* and \[redacted\]$/);
  expect(masked).not.toContain(PASSWORD);
});

test("ordinary variables and ordinary code are left alone", () => {
  const env = { PWD: "/srv/project-1", OLDPWD: "/srv/project-2", SSH_AUTH_SOCK: "/run/agent-1", DB_PASS: "postgres" };
  const text = `${Object.values(env).join(" ")} PGPASSWORD=postgres API_TOKEN=$MY_TOKEN_1 TOKEN="\${MY_TOKEN}" f(password=args.password) SORT_KEY=created_at Authorization: Bearer $MY_TOKEN`;
  expect(createMask(env)(text)).toBe(text);
});

test.each([`PGPASSWORD=${PASSWORD} psql`, `MYSQL_PWD='${PASSWORD}' mysql`, `mysql --password="${PASSWORD}" app`])(
  "a password in a check's own line is sealed, and from then on masked (%#)",
  (line) => {
    const vault = new Vault([], {}, () => {});
    const plan = { goal: `Log in with ${PASSWORD}`, checks: [line] };
    expect(vault.recordable(plan)).not.toContain(PASSWORD);
    expect(vault.opened(vault.sealed(plan))).toEqual(plan);
    expect(vault.mask(`wrong: ${PASSWORD}`)).toBe("wrong: [redacted]");
  },
);

const KEY = madeUpKey("key");
const partsOfKeyIn = (text) =>
  KEY.body.filter((line) => text.includes(line.slice(-12)) || text.includes(line.slice(0, 12)));

test("an encrypted private key is masked past its headers", () => {
  const text = KEY.text.replace("\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n\n");
  expect(mask(`${text}after`)).toBe("[redacted]\nafter");
});

test.each([0, 500_000])(
  "no cut of an output with %d other characters leaves part of a key or a long secret",
  (size) => {
    const long = KEY.body.join("").replaceAll(/\W/g, "").toLowerCase();
    const text = `${KEY.text}${long}\n${"word ".repeat(size / 5)}${long}\n${KEY.text}the end`;
    for (const chars of [100, 2000, 4000, 7000]) {
      const capture = new Capture({ headChars: chars, tailChars: chars }, maskOf([long]));
      for (let at = 0; at < text.length; at += 1000) capture.add(text.slice(at, at + 1000));
      expect(capture.masked).toMatch(/^\[redacted\].*the end$/s);
      expect(capture.masked).not.toMatch(/\w{12}/);
      expect(capture.text).toBe(capture.isCut ? capture.masked : text);
    }
  },
);

test("the end of a private key is masked without its header", () => {
  expect(partsOfKeyIn(mask(KEY.text.split("\n").slice(-20).join("\n")))).toEqual([]);
});

test("a key that reaches a transcript line by line is masked whole", () => {
  let written = "";
  const log = new TurnLog("/log", mask, { append: (_file, text) => (written += text) });
  for (const text of `before\n${KEY.text}after\n`.split(/(?<=\n)/)) log.record({ kind: "text", text });
  expect(partsOfKeyIn(written)).toEqual([]);
  expect(written).toMatch(/before.*\[redacted\].*after/s);
});

// A pattern that is quadratic would not end on these.
test.each(["a", "%41", "\x1b[", "\x1b]", "\x1b[1m", "://a:", "TOKEN=$", "eyJ", ";password='", `${"A".repeat(64)}\n`])(
  "2 MB of %j are masked to the end",
  (piece) => {
    expect(mask(`${piece.repeat(2e6 / piece.length)}\n ${SECRET}`).slice(-10)).toBe("[redacted]");
  },
);
