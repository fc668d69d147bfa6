import { expect, test } from "@jest/globals";
import { secretsInFile, secretsInGitConfig } from "../../scripts/util/secret-sources.ts";
import { maskOf } from "../../scripts/util/secrets.ts";
import { base64, madeUp, madeUpKey, withPassword } from "../rig/made-up-secrets.js";

const SECRET = madeUp("file", 24);

test.each([
  [".env.local", `PORT=3000\nexport DB_PASSWORD="${SECRET}" # mine\n`],
  [".env.test", `MAILER=${SECRET}\n`],
  ["config/app.json", JSON.stringify({ name: "shop", stripe: { apiKey: SECRET } })],
  ["config/database.yml", `test:\n  password: ${SECRET}\n`],
  [".npmrc", `//registry.example/:_authToken=${SECRET}\n`],
  ["gradle.properties", `signing.password = ${SECRET}\n`],
  ["local_settings.py", `SECRET_KEY = '${SECRET}'\n`],
  ["settings.xml", `<server><password>${SECRET}</password></server>`],
  [".netrc", `machine example login me password ${SECRET}\n`],
  [".pgpass", `db:5432:*:me:${SECRET}\n`],
  ["config/master.key", `${SECRET}\n`],
  ["notes.txt", `Use ${withPassword("mysql", SECRET, "db/app")} for now.`],
])("the secret in %s is found", (path, text) => {
  expect(secretsInFile(path, text)).toContain(SECRET);
});

test("each line of a private key is a secret, also in a JSON file", () => {
  const { body, text } = madeUpKey("file");
  for (const content of [text, JSON.stringify({ private_key: text })])
    expect(maskOf(secretsInFile("account", content))(body[7])).toBe("[redacted]");
});

test.each([
  [
    ".env",
    "HOST=db.internal.example\nDB_PASSWORD=postgres\nAPI_TOKEN=${OTHER_TOKEN}\nDATA=/var/lib/shop-2024/data-files\n",
  ],
  ["client.js", "const token = session.accessToken;\nconst password = readPassword();\n"],
  ["labels.json", '{ "key": "profile.title", "password": "Enter your password" }'],
  [".python-version", "3.12.4-debug\n"],
])("%s holds no secret", (path, text) => {
  expect(secretsInFile(path, text)).toEqual([]);
});

test.each([
  ["http.https://git.example/.extraheader", `AUTHORIZATION: basic ${base64(`x-access-token:${SECRET}`)}`],
  ["http.extraheader", `Private-Token: ${SECRET}`],
  ["remote.origin.url", withPassword("https", SECRET, "git.example/a.git")],
  [`url.https://${SECRET}@git.example/.insteadof`, "https://git.example/"],
  ["credential.helper", `!f() { echo password=${SECRET}; }; f`],
  ["github.token", SECRET],
  ["sendemail.smtppass", SECRET],
])("the secret in git's config is found (%#)", (key, value) => {
  const ordinary = [
    ["user.signingkey", "0123456789ABCDEF"],
    ["remote.other.url", "ssh://git@git.example/a.git"],
  ];
  expect(secretsInGitConfig(ordinary)).toEqual([]);
  expect(secretsInGitConfig([[key, value]])).toContain(SECRET);
});
