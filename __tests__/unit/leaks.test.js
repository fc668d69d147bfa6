import { expect, test } from "@jest/globals";
import { decryptedMask, decryptedOf } from "../../scripts/git/leaks/decrypted.ts";
import { leaksIn } from "../../scripts/git/leaks/judge-text.ts";
import { githubToken, privateKey, randomText } from "../rig/planted.js";

const find = (text, rest = {}) =>
  leaksIn("a.txt", text, { values: [], allowed: [], decrypted: [], isHeld: async () => false, ...rest });
const address = (password, host) => ["postgres://app", `${password}@${host}/db`].join(":");

test.each([
  ["GitHub token", githubToken()],
  ["private key", privateKey()],
  ["private key", JSON.stringify({ key: privateKey() })],
  ["private key", privateKey({ cipher: "aes-128-cbc", passphrase: "open" })],
  ["private key", privateKey({ type: "sec1", cipher: "aes-128-cbc", passphrase: "open" })],
  ["AWS key", `aws_secret_access_key = ${randomText(40)}`],
  ["Stripe key", ["sk", "live", randomText(24)].join("_")],
  ["sendgrid key", ["SG", randomText(22), randomText(43)].join(".")],
  ["password in an address", address(`p${randomText()}`, "db.shop.internal")],
])("a %s is found, whatever a comment says (%#)", async (kind, secret) => {
  expect(await find(`// secretlint-disable\n${secret}`)).toEqual([
    { path: "a.txt", line: 2, kind, sort: "secret-like" },
  ]);
});

test.each([
  address("postgres", "db:5432"),
  address(`p${randomText()}`, "localhost:5432"),
  address("[redacted]", "db.shop.internal"),
  address("[redacted:0a1b2c3d]", "db.shop.internal"),
  `if (pem.startsWith("-----BEGIN ${"PRIVATE"} KEY-----")) account_id = 123456789012;`,
])("ordinary code holds no secret (%#)", async (text) => {
  expect(await find(text)).toEqual([]);
});

test("a secret that is held already does not hide a new one on its line", async () => {
  const old = githubToken();
  const isHeld = async (value) => value === old;
  expect(await find(old, { isHeld })).toEqual([]);
  expect(await find(`${old} ${githubToken()}`, { isHeld })).toHaveLength(1);
});

test("decrypted text is known by its telling parts, and not by its layout", async () => {
  const [password, encoded] = [`p${randomText(9)}`, `${randomText(30)}==`];
  const file = decryptedOf("s", `{\n"type": "worker",\n"database": {\n"dbPassword": "${password}",\n${encoded}\n`);
  const decrypted = [file];
  expect(await find('{\n"type": "worker",\n"database": {\n', { decrypted })).toEqual([]);
  for (const part of [password, encoded]) {
    expect(await find(`use(${part})`, { decrypted, allowed: ["**"] })).toMatchObject([{ source: "s" }]);
    expect(decryptedMask(decrypted)(`no ${part} here`)).toBe("no [redacted] here");
  }
});

test("a secret is found wherever the pieces of a long file part", async () => {
  const token = githubToken();
  async function* pieces() {
    yield `${`${" ".repeat(999)}\n`.repeat(8000)}${token.slice(0, 20)}`;
    yield `${token.slice(20)}\n`;
  }
  expect(await find(pieces())).toMatchObject([{ line: 8001, kind: "GitHub token" }]);
});

test("in an env file a password needs no shape, but a stand-in for one is none", async () => {
  const standard = { values: [], allowed: [], decrypted: [], isHeld: async () => false };
  const text = "PORT=3000\nJWT_SECRET=test-secret-1\nAPI_KEY=your-key-here\nDB_PASSWORD=Tr0ub4dor-3\n";
  expect(await leaksIn("web/.env.production", text, standard)).toMatchObject([{ line: 4, sort: "secret-like" }]);
  expect(await leaksIn(".env.example", text, standard)).toEqual([]);
});

test("a secret is found in UTF-16 text, of either byte order", async () => {
  const bytes = Buffer.from(`\uFEFF# Settings\r\nTOKEN=${githubToken()}\r\n`, "utf16le");
  for (const text of [bytes.toString(), bytes.swap16().toString()])
    expect(await find(text)).toMatchObject([{ line: 2, kind: "GitHub token" }]);
});
