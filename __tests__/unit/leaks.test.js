import { gzipSync } from "node:zlib";
import { expect, test } from "@jest/globals";
import { zipSync } from "fflate";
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
  const [password, encoded] = [`p1${randomText(8)}`, `${randomText(30)}==`];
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
    yield Buffer.from(`${`${" ".repeat(999)}\n`.repeat(8000)}${token.slice(0, 20)}`);
    yield Buffer.from(`${token.slice(20)}\n`);
  }
  expect(await find(pieces())).toMatchObject([{ line: 8001, kind: "GitHub token" }]);
});

test("a secret is found in an archive, whole or damaged", async () => {
  const line = Buffer.from(`TOKEN=${githubToken()}\n`);
  const filler = Buffer.from(Array.from({ length: 2000 }, () => randomText()).join("\n"));
  const zip = Buffer.from(zipSync({ "first.txt": filler, "app/.env": line }));
  const archives = {
    gzip: gzipSync(Buffer.concat([filler, Buffer.from("\n"), line])),
    "two gzips in a row": Buffer.concat([gzipSync("A=1\n"), gzipSync(line)]),
    "a gzip that is cut off": gzipSync(Buffer.concat([line, filler])).subarray(0, 9000),
    "no gzip after all": Buffer.concat([gzipSync("").subarray(0, 10), Buffer.from([0xff, 10]), line]),
    zip,
    "a zip whose first file is damaged": Buffer.from(zip).fill(0xff, 39, 200),
    "text after a zip": Buffer.concat([zipSync({ "first.txt": filler }), line]),
    "a name in a zip": Buffer.from(zipSync({ [githubToken()]: Buffer.alloc(0) })),
  };
  for (const [name, bytes] of Object.entries(archives))
    expect([name, (await find([bytes]))[0]?.kind]).toEqual([name, "GitHub token"]);
  expect(await find([gzipSync(filler)])).toEqual([]);
});

const inFile = (path, text) =>
  leaksIn(path, text, { values: [], allowed: [], decrypted: [], isHeld: async () => false });

test("in an env file a password needs no shape, but a stand-in for one is none", async () => {
  const text = "PORT=3000\nJWT_SECRET=test-secret-1\nAPI_KEY=your-key-here\nDB_PASSWORD=Tr0ub4dor-3\n";
  expect(await inFile("web/.env.production", text)).toMatchObject([{ line: 4, sort: "secret-like" }]);
  expect(await inFile(".env.example", text)).toEqual([]);
});

test.each([
  [".env", `# export API_KEY_PROD="${"a1b2c".repeat(5)}"`],
  [".envrc", "export PGPASSWORD='Tr0ub4dor-3'"],
  [".netrc", "machine a.io login me password Tr0ub4dor-3"],
  [".pgpass", "a.io:5432:*:me:Tr0ub4dor-3"],
  [".git-credentials", "https://me:Tr0ub4dor-3@git.acme.io"],
])("a password is found in %s", async (path, text) => expect(await inFile(path, text)).toHaveLength(1));

test.each([
  ["k8s/credentials.env", ""],
  [".env.test", "DB_PASSWORD=Tr0ub4dor-3"],
  ["__tests__/fixtures/quoted.env", "DB_PASSWORD=Tr0ub4dor-3"],
  ...[
    "AZURE_CLIENT_ID=72f988bf-86f1-41af-91ab-2d7cd011db47",
    "TOKEN_ENDPOINT=https://login.acme.io/oauth2/token",
    "KEY_ALGORITHM=AES-256-GCM",
    "CACHE_KEY=shop-pages-v2",
    "NEXT_PUBLIC_POSTHOG_KEY=phc_4f9a1b7c2d8e3f6a5b0c9d",
    "VITE_MAP_TOKEN=pk.4f9a1b7c2d8e3f6a5b0c9d",
    "API_TOKEN=op://dev/s3/token",
    'API_TOKEN="encrypted:BDqDBibm4wsYqMpCjTQ6BsDHmMadg9K3dAt"',
    "API_TOKEN=ENC[AES256_GCM,data:Tr7o=,type:str]",
    "export SSH_KEY=$HOME/.ssh/id_ed25519",
    "DATABASE_URL=postgres://app:pg12345678@localhost/app",
  ].map((line) => [".env.production", line]),
])("%s may be committed with %j", async (path, text) => expect(await inFile(path, text)).toEqual([]));

test("a secret is found in UTF-16 text, of either byte order", async () => {
  const bytes = Buffer.from(`\uFEFF# Settings\r\nTOKEN=${githubToken()}\r\n`, "utf16le");
  for (const text of [bytes.toString(), bytes.swap16().toString()])
    expect(await find(text)).toMatchObject([{ line: 2, kind: "GitHub token" }]);
});
